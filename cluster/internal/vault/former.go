package vault

import (
	"errors"
	"strings"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var markMoved = cover.New("vault: an object moves from the default tier to the remote one")

// Former is the default tier of a node that has been given a remote one. Until it is empty, it
// stands in front of that.
type Former struct {
	env.Objects
	old     env.Objects
	bucket  *bucket.Bucket
	emptied bool
	// left is the bytes that have yet to be moved.
	left int64
}

// NewFormer returns a store that is remote, but for what old still has.
func NewFormer(e env.Env, old, remote env.Objects) *Former {
	return &Former{Objects: remote, old: old, bucket: bucket.New(e, old)}
}

// Get asks the old store first, since an object leaves that only after it has reached the new one.
func (f *Former) Get(key string, part env.Range, done func([]byte, error)) {
	if f.emptied || !strings.HasPrefix(key, meta.DataFolder) {
		f.Objects.Get(key, part, done)
		return
	}
	f.old.Get(key, part, func(data []byte, err error) {
		if errors.Is(err, env.ErrNotFound) {
			f.Objects.Get(key, part, done)
		} else {
			done(data, err)
		}
	})
}

// LeftBytes is how much has yet to be moved. The Former may be nil.
func (f *Former) LeftBytes() int64 {
	if f == nil {
		return 0
	}
	return f.left
}

func (f *Former) isEmpty() bool { return f == nil || f.emptied }

// Empty moves every object. The journal must wait for that, or it would name objects that the
// bucket lacks.
func (f *Former) Empty(t *env.Task, to *bucket.Bucket) error {
	if f.isEmpty() {
		return nil
	}
	var all []env.ObjectInfo
	var left int64
	if err := f.bucket.List(t, "", func(info env.ObjectInfo) error {
		all, left = append(all, info), left+info.Bytes
		return nil
	}); err != nil {
		return err
	}
	f.left = left
	for _, info := range all {
		if err := f.move(t, info.Key, to); err != nil {
			return err
		}
		f.left -= info.Bytes
	}
	f.emptied = true
	return nil
}

// move drops the old journal and identity, and leaves alone what is not Sluice's.
func (f *Former) move(t *env.Task, key string, to *bucket.Bucket) error {
	if _, isData := meta.ParseObjectName(key); isData {
		data, err := f.bucket.Get(t, key, env.Range{})
		if err == nil {
			markMoved.Hit()
			err = to.Put(t, key, data)
		}
		if err != nil {
			return err
		}
	} else if key != bucket.IdentityKey && !strings.HasPrefix(key, folder) {
		return nil
	}
	return f.bucket.Delete(t, key)
}
