package web

import (
	"context"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
)

func init() {
	register(jsonRoute("GET /v1/topics/{topic}/records", "Browse records, or preview a filter", perResource, (*api).browse))
}

const fieldBytesDefault, fieldBytesMax = 64 << 10, 32 << 20

type browseRequest struct {
	ofTopic
	paging
	// Partitions may be repeated, and is left out for all.
	Partitions []int32 `query:"partition" json:"-"`
	// From is where to begin in each partition: start (the default), an offset, -COUNT, a time in RFC 3339 or an age such as 2h.
	From position `query:"from" json:"-"`
	// Filter shows only what a view with it would.
	Filter string `query:"filter" json:"-"`
	// FieldBytes is where keys, values and headers are truncated: 65536 unless it is set.
	FieldBytes *int `query:"field_bytes" json:"-"`
}

func (a *api) browse(ctx context.Context, in browseRequest) (admin.Records, error) {
	limit, err := limitOf(in.Limit, pageItemsDefault, pageItemsMax)
	if err != nil {
		return admin.Records{}, err
	}
	asked := admin.Browse{Topic: in.Topic, Partitions: in.Partitions, From: in.From.Position, After: in.After, Filter: in.Filter, Limit: limit, FieldBytesMax: fieldBytesDefault}
	if in.FieldBytes != nil {
		if asked.FieldBytesMax = *in.FieldBytes; asked.FieldBytesMax < 0 || asked.FieldBytesMax > fieldBytesMax {
			return admin.Records{}, badRequest("field_bytes cannot be %d: choose from 0 to %d", asked.FieldBytesMax, fieldBytesMax)
		}
	}
	// Beside the page there is a batch, and what that inflates to.
	if err := chargeOf(ctx).reach(ctx, int64(4*admin.PageBytesMax+2*asked.FieldBytesMax)); err != nil {
		return admin.Records{}, err
	}
	return act(ctx, a, func(t *env.Task, s *admin.Session) (admin.Records, error) { return s.Browse(t, asked) })
}
