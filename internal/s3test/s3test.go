// Package s3test gives tests an S3 bucket, and a proxy to put in front of it. Only tests import it.
package s3test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"
)

// EndpointVariable names a MinIO on loopback that has its default credentials, as in
// http://127.0.0.1:9000.
const EndpointVariable = "SLUICE_TEST_S3_ENDPOINT"

const (
	accessKey = "minioadmin"
	secretKey = "minioadmin"
	region    = "us-east-1"
)

// Bucket is a bucket that lasts as long as one test.
type Bucket struct {
	Endpoint string
	Name     string
	// Real is true on MinIO. The fake does not check credentials.
	Real bool

	client *s3.Client
}

// Start makes an empty bucket: on the MinIO that EndpointVariable names, or else on a fake in
// this process.
func Start(t testing.TB) *Bucket {
	t.Helper()
	b := &Bucket{Endpoint: os.Getenv(EndpointVariable), Name: "sluice-" + strings.ToLower(rand.Text())}
	if b.Real = b.Endpoint != ""; !b.Real {
		fake := httptest.NewServer(gofakes3.New(s3mem.New()).Server())
		t.Cleanup(fake.Close)
		b.Endpoint = fake.URL
	}
	b.client = s3.New(s3.Options{
		BaseEndpoint: aws.String(b.Endpoint), UsePathStyle: true, Region: region,
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secretKey, ""),
	})
	_, err := b.client.CreateBucket(context.Background(), &s3.CreateBucketInput{Bucket: &b.Name})
	require.NoError(t, err, "make a bucket at %s", b.Endpoint)
	if b.Real {
		t.Cleanup(func() { b.remove(t) })
	}
	return b
}

// URL names a prefix in the bucket.
func (b *Bucket) URL(prefix string) string { return "s3://" + b.Name + "/" + prefix }

// Sizes gives the length of every object in the bucket, by its whole key.
func (b *Bucket) Sizes(t testing.TB) map[string]int64 {
	t.Helper()
	sizes := map[string]int64{}
	for _, object := range b.objects(t) {
		sizes[*object.Key] = aws.ToInt64(object.Size)
	}
	return sizes
}

// Read gives an object's content, or false if there is none.
func (b *Bucket) Read(t testing.TB, key string) (data []byte, found bool) {
	t.Helper()
	object, err := b.client.GetObject(context.Background(), &s3.GetObjectInput{Bucket: &b.Name, Key: &key})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, false
	}
	require.NoError(t, err)
	defer func() { _ = object.Body.Close() }()
	data, err = io.ReadAll(object.Body)
	require.NoError(t, err)
	return data, true
}

func (b *Bucket) objects(t testing.TB) (objects []types.Object) {
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(context.Background())
		require.NoError(t, err)
		objects = append(objects, page.Contents...)
	}
	return objects
}

func (b *Bucket) remove(t testing.TB) {
	for _, object := range b.objects(t) {
		_, err := b.client.DeleteObject(context.Background(), &s3.DeleteObjectInput{Bucket: &b.Name, Key: object.Key})
		require.NoError(t, err)
	}
	// A put that its sender gave up on may still land, and is no failure of the test.
	if _, err := b.client.DeleteBucket(context.Background(), &s3.DeleteBucketInput{Bucket: &b.Name}); err != nil {
		t.Logf("bucket %s is left behind: %v", b.Name, err)
	}
}

// Environment is what to append to the variables of a child process. It gives the test
// credentials, and hides the developer's own settings and the instance metadata service.
func Environment() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey, "AWS_REGION=" + region,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_DEFAULT_PROFILE=", "AWS_DEFAULT_REGION=", "AWS_CA_BUNDLE=",
		"AWS_ENDPOINT_URL=", "AWS_ENDPOINT_URL_S3=", "AWS_WEB_IDENTITY_TOKEN_FILE=",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI=", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=",
	}
}

// SetEnvironment applies Environment to this process until the test ends.
func SetEnvironment(t testing.TB) {
	for _, variable := range Environment() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}
