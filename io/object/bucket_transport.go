package object

import (
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

// newTransport starts from the SDK's own, which knows of proxies and of AWS_CA_BUNDLE.
func newTransport(settings aws.Config) *http.Transport {
	client, is := settings.HTTPClient.(*awshttp.BuildableClient)
	if !is {
		client = awshttp.NewBuildableClient()
	}
	transport := client.GetTransport()
	transport.MaxIdleConns = bucketReadsMax + bucketChangesMax
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	// HTTP/2 would put uploads and cold reads on one connection.
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	transport.TLSClientConfig.NextProtos = nil
	return transport
}

// sender is the SDK's HTTP client. It follows no redirect, for a signature is good for one host.
type sender struct{ transport *http.Transport }

func (s sender) Do(request *http.Request) (*http.Response, error) {
	client := http.Client{
		Transport:     s.transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	reply, err := client.Do(request)
	if err == nil && reply.StatusCode == http.StatusPreconditionFailed {
		// MinIO hangs up after a 412 without saying that it will, which would fail the next put
		// on that connection. One whose reply is left unread is not used again.
		_ = reply.Body.Close()
		reply.Body = http.NoBody
	}
	return reply, err
}
