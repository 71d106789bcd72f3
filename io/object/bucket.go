package object

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/sluice/sluice/io/loop"
)

const (
	bucketReadsMax   = 64
	bucketChangesMax = 16

	// compatibleRegion is what stores other than Amazon's expect unless they are told otherwise.
	compatibleRegion = "us-east-1"
)

// bucket is an object store under a prefix of an S3 bucket. Each operation is one request: the
// core does the retrying, and counts.
type bucket struct {
	*calls
	location
	client      *s3.Client
	transport   *http.Transport
	credentials aws.CredentialsProvider
	pageKeys    int32
	pace        pace

	lifetime context.Context
	end      context.CancelCauseFunc

	hadCredentials   atomic.Bool
	honoursCondition atomic.Bool
}

func openBucket(ctx context.Context, l *loop.Loop, config Config, at location) (Store, error) {
	settings, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: check the AWS_ variables and the files in ~/.aws: %s", config.URL, oneLine(err.Error()))
	}
	b := &bucket{location: at, transport: newTransport(settings), credentials: settings.Credentials, pageKeys: pageKeysMax, pace: usualPace}
	b.client = s3.NewFromConfig(settings, func(options *s3.Options) { b.configure(options, config.S3Endpoint) })

	switch options := b.client.Options(); {
	case options.BaseEndpoint != nil:
		// It may have come from AWS_ENDPOINT_URL, which Config.Check does not see.
		err = checkEndpoint(*options.BaseEndpoint)
	case options.Region == "":
		err = errors.New("set AWS_REGION to the bucket's region, or give the S3 endpoint of a store other than Amazon's")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", config.URL, err)
	}
	b.calls = newCalls(l, config.URL, b, bucketReadsMax, bucketChangesMax)
	b.lifetime, b.end = context.WithCancelCause(context.Background())
	return b, nil
}

func (b *bucket) configure(options *s3.Options, endpoint string) {
	if endpoint != "" {
		options.BaseEndpoint = &endpoint
	}
	if options.BaseEndpoint != nil {
		options.UsePathStyle = true
		if options.Region == "" {
			options.Region = compatibleRegion
		}
	}
	// A retry of a conditional put whose reply was lost would get 412 from its own first attempt.
	options.Retryer, options.RetryMaxAttempts = aws.NopRetryer{}, 0
	// Many stores reject the checksums that the SDK sends by default, or keep their framing as data.
	options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	options.HTTPClient = sender{b.transport}
}

// Close abandons the requests in flight, so that an outage does not hold up a shutdown.
func (b *bucket) Close() {
	b.end(fs.ErrClosed)
	b.drain()
	b.transport.CloseIdleConnections()
}

// request runs one exchange with the store under a deadline, and explains its failure.
func (b *bucket) request(exchange func(context.Context, *deadline) error) error {
	ctx, limit := b.pace.begin(b.lifetime)
	defer limit.stop()

	// The SDK would fetch them itself, but its error would not tell this step from the others.
	credentials, err := b.credentials.Retrieve(ctx)
	if err != nil {
		if b.lifetime.Err() != nil {
			return fs.ErrClosed
		}
		return explainNoCredentials(err, b.hadCredentials.Load())
	}
	b.hadCredentials.Store(true)

	if err = exchange(ctx, limit); err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return b.explain(err, credentials)
}
