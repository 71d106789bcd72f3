package object

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/sluice/sluice/core/env"
)

// probeName is an empty object that stays under the prefix. No key can name it.
const probeName = ".probe"

var (
	always   *string
	ifAbsent = aws.String("*")
)

func (b *bucket) put(key string, data []byte) error { return b.upload(key, data, always) }

func (b *bucket) putNew(key string, data []byte) error {
	if err := b.probeCondition(); err != nil {
		return err
	}
	return b.upload(key, data, ifAbsent)
}

// probeCondition makes the store turn down one conditional put before any is relied on. Some
// stores ignore the condition, and would let two clusters each believe that it had won.
func (b *bucket) probeCondition() error {
	if b.honoursCondition.Load() {
		return nil
	}
	for range 2 {
		if err := b.upload(probeName, nil, ifAbsent); errors.Is(err, env.ErrExists) {
			b.honoursCondition.Store(true)
			return nil
		} else if err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: the store ignores If-None-Match on a put; upgrade it, or use one that has conditional writes", env.ErrRefused)
}

// upload sends Content-MD5, the one checksum that every store verifies. The signature covers
// that header, so a second pass over the body for SHA-256 is left out.
func (b *bucket) upload(key string, data []byte, ifNoneMatch *string) error {
	digest := md5.Sum(data)
	return b.request(func(ctx context.Context, limit *deadline) error {
		body := &loan{rest: data, limit: limit}
		defer body.recall()
		reply, err := b.client.PutObject(ctx, &s3.PutObjectInput{
			Bucket: &b.bucket, Key: aws.String(b.prefix + key), IfNoneMatch: ifNoneMatch,
			Body: body, ContentLength: aws.Int64(int64(len(data))),
			ContentMD5: aws.String(base64.StdEncoding.EncodeToString(digest[:])),
		}, s3.WithAPIOptions(signer.SwapComputePayloadSHA256ForUnsignedPayloadMiddleware))
		switch {
		case ifNoneMatch != nil && answerIn(err).status == http.StatusPreconditionFailed:
			return env.ErrExists
		case err == nil && reply.ETag == nil:
			return errNotS3
		}
		return err
	})
}

func (b *bucket) delete(key string) error {
	return b.request(func(ctx context.Context, _ *deadline) error {
		_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.bucket, Key: aws.String(b.prefix + key)})
		if answerIn(err).code == codeNoSuchKey {
			return nil
		}
		return err
	})
}

// loan lends a put's data to the HTTP transport, whose goroutine may go on reading a body after
// its request has failed, when the caller is already filling the buffer again.
type loan struct {
	limit *deadline

	mu   sync.Mutex
	rest []byte
}

func (l *loan) Read(buffer []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.rest) == 0 {
		return 0, io.EOF
	}
	count := copy(buffer, l.rest)
	l.rest = l.rest[count:]
	l.limit.moved(count)
	return count, nil
}

// recall ends the body early. The store then has less than Content-Length, and keeps nothing.
func (l *loan) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rest = nil
}
