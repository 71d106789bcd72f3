package object

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/sluice/sluice/core/env"
)

const (
	// codeNoSuchKey alone says that an object is missing. A missing bucket is a 404 too, and so
	// is the answer of a proxy that has lost its route.
	codeNoSuchKey = "NoSuchKey"

	credentialsAdvice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	endpointAdvice    = "check that the S3 endpoint is the address of the store's S3 API"

	foreignTextRunesMax = 300
)

var errNotS3 = errors.New("the reply is not that of an S3 store; " + endpointAdvice)

// answer is what a store said when it turned a request down.
type answer struct {
	status                int // 0 if there was no reply
	code, message, region string
}

func answerIn(err error) (a answer) {
	if reply, is := errors.AsType[*smithyhttp.ResponseError](err); is && reply.Response != nil && reply.Response.Response != nil {
		a.status, a.region = reply.Response.StatusCode, reply.Response.Header.Get("X-Amz-Bucket-Region")
	}
	if failure, is := errors.AsType[smithy.APIError](err); is {
		a.code, a.message = failure.ErrorCode(), failure.ErrorMessage()
	}
	return a
}

// explain turns an error of the SDK into one line that says what to do. Others pass through.
func (b *bucket) explain(err error, credentials aws.Credentials) error {
	operation, is := errors.AsType[*smithy.OperationError](err)
	if !is {
		return err
	}
	if failure, is := errors.AsType[*url.Error](err); is {
		return explainNoReply(failure)
	}
	a := answerIn(err)
	switch {
	case a.status == 0:
		return errors.New(oneLine(operation.Err.Error()))
	case a.status < http.StatusMultipleChoices && a.code == "":
		return errors.New("the reply was cut short or is not that of an S3 store; if it goes on, " + endpointAdvice)
	}
	// Some stores quote the request's headers.
	for _, secret := range []string{credentials.SecretAccessKey, credentials.SessionToken} {
		if secret != "" {
			a.message = strings.ReplaceAll(a.message, secret, "(secret)")
		}
	}
	said := oneLine(fmt.Sprintf("%d %s: %s", a.status, a.code, strings.TrimSuffix(a.message, ".")))
	said = strings.TrimSuffix(said, ":")
	advice, kind := b.judge(a, credentials)
	if kind != nil {
		return fmt.Errorf("%w: %s (%s)", kind, advice, said)
	}
	return fmt.Errorf("%s (%s)", advice, said)
}

// judge gives no kind of error where a retry may succeed.
func (b *bucket) judge(a answer, credentials aws.Credentials) (advice string, kind error) {
	switch a.code {
	case "NoSuchBucket", "InvalidBucketName":
		return fmt.Sprintf("there is no bucket %s; create it, or correct the URL", b.bucket), env.ErrRefused
	case "ExpiredToken", "TokenRefreshRequired":
		if cache, is := b.credentials.(*aws.CredentialsCache); is && credentials.CanExpire {
			cache.Invalidate()
			return "the credentials have expired, and the next request renews them", nil
		}
		return "the credentials have expired; renew AWS_SESSION_TOKEN and its keys", env.ErrRefused
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", "InvalidSecurity":
		return "the store does not accept the credentials; " + credentialsAdvice, env.ErrRefused
	case "AuthorizationHeaderMalformed", "PermanentRedirect", "IllegalLocationConstraintException", "InvalidRegion":
		return b.regionAdvice(a), env.ErrRefused
	case "RequestTimeTooSkewed":
		return "this machine's clock and the store's differ too much; set the one that is wrong", env.ErrRefused
	case "InvalidObjectState":
		return "the object has been archived; restore it, and keep lifecycle rules off this prefix", env.ErrRefused
	case "QuotaExceeded", "XMinioAdminBucketQuotaExceeded":
		return "the bucket has reached its quota; raise it, or shorten retention", env.ErrNoSpace
	case "BadDigest", "IncompleteBody", "RequestTimeout":
		return "the data did not reach the store whole; if it goes on, check the network", nil
	}
	switch a.status {
	case http.StatusMovedPermanently:
		return b.regionAdvice(a), env.ErrRefused
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Sprintf("access is denied; allow these credentials s3:GetObject, s3:PutObject, s3:DeleteObject and s3:ListBucket on bucket %s",
			b.bucket), env.ErrRefused
	case http.StatusNotImplemented:
		return "the store lacks a part of S3 that Sluice needs; upgrade it, or use another", env.ErrRefused
	case http.StatusInsufficientStorage:
		return "the store is full; add space, or shorten retention", env.ErrNoSpace
	case http.StatusConflict:
		return "the request met another on the same key, and can be tried again", nil
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return "the store is busy or down; if it goes on, check its health and its request limits", nil
	}
	if a.status >= http.StatusInternalServerError {
		return "the store failed; if it goes on, check its health", nil
	}
	return "the store turned the request down; " + endpointAdvice, nil
}

func (b *bucket) regionAdvice(a answer) string {
	asked := b.client.Options().Region
	if a.region != "" && a.region != asked {
		return fmt.Sprintf("bucket %s is not in region %s; set AWS_REGION=%s", b.bucket, asked, oneLine(a.region))
	}
	return fmt.Sprintf("bucket %s is not served here as region %s; check AWS_REGION and the S3 endpoint", b.bucket, asked)
}

func explainNoReply(failure *url.Error) error {
	if _, is := errors.AsType[*tls.CertificateVerificationError](failure); is {
		return fmt.Errorf("%w: the store's certificate is not trusted; correct it, or name its authority in AWS_CA_BUNDLE (%s)",
			env.ErrRefused, oneLine(failure.Err.Error()))
	}
	if errors.Is(failure, http.ErrSchemeMismatch) {
		return fmt.Errorf("%w: the store does not speak TLS; begin the S3 endpoint with http://", env.ErrRefused)
	}
	return fmt.Errorf("no reply from the store; check that it is up and that the endpoint is right (%w)", failure.Err)
}

// explainNoCredentials takes a source that has worked before to be having an outage.
func explainNoCredentials(err error, hadSome bool) error {
	cause := oneLine(err.Error())
	if _, is := errors.AsType[*processcreds.ProviderError](err); is {
		// Its error may quote the program's output.
		cause = "the profile's credential_process failed"
	}
	if hadSome {
		return fmt.Errorf("the credentials could not be renewed; check their source (%s)", cause)
	}
	return fmt.Errorf("%w: found no credentials; %s (%s)", env.ErrRefused, credentialsAdvice, cause)
}

// oneLine makes another program's text fit for a log.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.*s", foreignTextRunesMax, strings.Join(words, " "))
}
