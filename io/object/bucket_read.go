package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sluice/sluice/core/env"
)

// getBytesMax keeps a stranger's object, or a wrong header, from taking all the memory.
const getBytesMax = 1 << 30

func (b *bucket) get(key string, part env.Range) (data []byte, err error) {
	err = b.request(func(ctx context.Context, limit *deadline) error {
		reply, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.bucket, Key: aws.String(b.prefix + key), Range: rangeHeader(part)})
		switch answer := answerIn(err); {
		case answer.code == codeNoSuchKey:
			return env.ErrNotFound
		case answer.status == http.StatusRequestedRangeNotSatisfiable && part != env.Range{}:
			return nil
		case err != nil:
			return err
		}
		defer func() { _ = reply.Body.Close() }()
		size, err := bytesToRead(reply, part)
		if err == nil {
			data, err = download(reply.Body, size, limit)
		}
		return err
	})
	return data, err
}

func rangeHeader(part env.Range) *string {
	switch {
	case part == env.Range{}:
		return nil
	case part.Bytes == 0 || part.Bytes > math.MaxInt64-part.Offset:
		return aws.String(fmt.Sprintf("bytes=%d-", part.Offset))
	}
	return aws.String(fmt.Sprintf("bytes=%d-%d", part.Offset, part.Offset+part.Bytes-1))
}

// bytesToRead checks that the body begins with the very bytes that were asked for.
func bytesToRead(reply *s3.GetObjectOutput, part env.Range) (int64, error) {
	length := int64(-1)
	if reply.ContentLength != nil {
		length = *reply.ContentLength
	}
	if reply.ContentRange == nil {
		switch {
		case reply.ETag == nil:
			return 0, errNotS3
		case length < 0:
			return 0, errors.New("the reply has no Content-Length, so a cut could not be seen; check any proxy in front of the store")
		case length > 0 && part.Offset > 0:
			return 0, fmt.Errorf("%w: the store ignores the Range header; check it and any proxy in front of it", env.ErrRefused)
		}
		return clip(part, length), nil
	}
	var first, last, total int64
	_, err := fmt.Sscanf(*reply.ContentRange, "bytes %d-%d/%d", &first, &last, &total)
	size := clip(part, total)
	if err != nil || first != part.Offset || last-first+1 != size || length >= 0 && length != size {
		return 0, fmt.Errorf("asked for %q and got %d bytes as %q; check the store and any proxy in front of it",
			aws.ToString(rangeHeader(part)), length, oneLine(*reply.ContentRange))
	}
	return size, nil
}

func download(body io.Reader, size int64, limit *deadline) ([]byte, error) {
	if size > getBytesMax {
		return nil, fmt.Errorf("%d bytes is too much to read at once; check that Sluice wrote this object", size)
	}
	data := make([]byte, size)
	for filled := 0; filled < len(data); {
		count, err := body.Read(data[filled:])
		filled += count
		limit.moved(count)
		if err != nil && filled < len(data) {
			return nil, fmt.Errorf("the reply was cut after %d of %d bytes: %w", filled, size, err)
		}
	}
	return data, nil
}

func (b *bucket) list(prefix, token string) (page env.Page, err error) {
	query := &s3.ListObjectsV2Input{Bucket: &b.bucket, Prefix: aws.String(b.prefix + prefix), MaxKeys: &b.pageKeys}
	if token != "" {
		query.ContinuationToken = &token
	}
	err = b.request(func(ctx context.Context, _ *deadline) error {
		reply, err := b.client.ListObjectsV2(ctx, query)
		if err == nil {
			page, err = b.pageOf(reply, prefix, token)
		}
		return err
	})
	return page, err
}

func (b *bucket) pageOf(reply *s3.ListObjectsV2Output, prefix, token string) (env.Page, error) {
	// The SDK reads any document, or none, as an empty listing.
	if reply.IsTruncated == nil && reply.Name == nil {
		return env.Page{}, errNotS3
	}
	var page env.Page
	if aws.ToBool(reply.IsTruncated) {
		if page.Next = aws.ToString(reply.NextContinuationToken); page.Next == "" || page.Next == token {
			return env.Page{}, errors.New("the store cut a listing short and gave no way to go on; it must support ListObjectsV2")
		}
	}
	previous := ""
	for _, object := range reply.Contents {
		// This passes over the probe, and what others leave, such as a console's folder markers.
		key, ours := strings.CutPrefix(aws.ToString(object.Key), b.prefix)
		if !ours || !strings.HasPrefix(key, prefix) || !keyPattern.MatchString(key) {
			continue
		}
		if key <= previous {
			return env.Page{}, fmt.Errorf("%w: the store does not list keys in byte order; use one that does", env.ErrRefused)
		}
		previous = key
		page.Objects = append(page.Objects, env.ObjectInfo{Key: key, Bytes: aws.ToInt64(object.Size)})
	}
	return page, nil
}
