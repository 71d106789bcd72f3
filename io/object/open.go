// Package object holds the production drivers of env.Objects: a bucket of S3 or of a store
// that speaks its protocol, and a folder.
package object

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/loop"
)

// Store is an open object store.
type Store interface {
	env.Objects
	// Close returns when no operation is in flight. Those may fail, and later ones do. It must
	// not be called from the loop.
	Close()
}

// Config names a store.
type Config struct {
	// URL is s3://BUCKET, s3://BUCKET/PREFIX or file:///DIRECTORY.
	URL string
	// S3Endpoint is the address of a store other than Amazon's, such as http://10.0.0.5:9000.
	S3Endpoint string
}

// Open makes no request to a bucket, so that a broker can start during an outage: a wrong bucket
// or wrong credentials show as env.ErrRefused from the first operation. The context bounds only
// the opening. The store's name is the URL.
func Open(ctx context.Context, l *loop.Loop, config Config) (Store, error) {
	at, err := config.locate()
	if err != nil {
		return nil, err
	}
	if at.directory == "" {
		return openBucket(ctx, l, config, at)
	}
	return openFolderAs(l, at.directory, config.URL)
}

// Check says what is wrong with the URL or the endpoint. It touches nothing.
func (c Config) Check() error {
	_, err := c.locate()
	return err
}

// CheckFolder fails if the URL names a folder that is missing, which Open would make.
func (c Config) CheckFolder() error {
	at, err := c.locate()
	if err != nil || at.directory == "" {
		return err
	}
	if _, err := os.Stat(at.directory); isMissing(err) {
		return fmt.Errorf("there is no folder %s: check the path, and that it is mounted", at.directory)
	}
	return nil
}

// location is a directory, or else a bucket with a prefix that is empty or ends in a slash.
type location struct{ directory, bucket, prefix string }

const urlForms = "write s3://BUCKET/PREFIX or file:///DIRECTORY"

var (
	// Capitals and underscores are for old buckets of Amazon's, and for other stores.
	bucketPattern = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]{1,253}[a-zA-Z0-9]$`)
	prefixPattern = regexp.MustCompile(`^([\w=-][\w=.-]*/)*$`)
)

func (c Config) locate() (location, error) {
	scheme, rest, _ := strings.Cut(c.URL, "://")
	scheme = strings.ToLower(scheme)
	var at location
	var err error
	switch {
	case c.URL == "":
		return at, errors.New("the URL of the object store is empty; " + urlForms)
	case mayHoldSecret(c.URL) && (scheme != "file" || !strings.HasPrefix(rest, "/")):
		return at, errors.New("the URL of the object store takes no credentials and no options; " + urlForms + ", and " + credentialsAdvice)
	case scheme == "s3":
		at, err = locateBucket(rest)
	case scheme == "file" && c.S3Endpoint != "":
		err = errors.New("a folder has no S3 endpoint; leave the endpoint out, or write s3://BUCKET/PREFIX")
	case scheme == "file":
		at, err = locateDirectory(rest)
	case scheme == "http" || scheme == "https":
		err = errors.New("write s3://BUCKET/PREFIX, and give the server's address as the S3 endpoint")
	case strings.HasPrefix(c.URL, "/"):
		err = fmt.Errorf("for a folder, write file://%s", (&url.URL{Path: c.URL}).EscapedPath())
	default:
		err = errors.New(urlForms)
	}
	if err != nil {
		return at, fmt.Errorf("object store %q: %w", c.URL, err)
	}
	if c.S3Endpoint != "" {
		err = checkEndpoint(c.S3Endpoint)
	}
	return at, err
}

// mayHoldSecret is true of a URL with a password or a query, which no message may repeat.
func mayHoldSecret(address string) bool { return strings.ContainsAny(address, "@?") }

func locateBucket(path string) (location, error) {
	bucket, prefix, _ := strings.Cut(path, "/")
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	switch {
	case bucket == "":
		return location{}, errors.New("it names no bucket; write s3://BUCKET/PREFIX")
	case strings.Contains(bucket, ":"):
		return location{}, errors.New("the bucket comes first, as in s3://BUCKET/PREFIX; give the server's address as the S3 endpoint")
	case !bucketPattern.MatchString(bucket):
		return location{}, errors.New("a bucket's name is 3 to 255 letters, digits, '.', '_' and '-', with a letter or digit at each end")
	case strings.HasSuffix(bucket, "--x-s3"):
		return location{}, errors.New("a directory bucket does not list its keys in order; use a general purpose bucket")
	case !prefixPattern.MatchString(prefix):
		return location{}, errors.New("a prefix is names of letters, digits, '.', '_', '=' and '-', joined by '/', none beginning with a dot")
	}
	return location{bucket: bucket, prefix: prefix}, nil
}

func locateDirectory(path string) (location, error) {
	if !strings.HasPrefix(path, "/") {
		return location{}, errors.New("a folder needs its whole path, and so three slashes, as in file:///srv/tier")
	}
	directory, err := url.PathUnescape(path)
	if err != nil {
		return location{}, errors.New("write a percent sign in a folder's name as %25")
	}
	return location{directory: directory}, nil
}

func checkEndpoint(endpoint string) error {
	if mayHoldSecret(endpoint) {
		return errors.New("the S3 endpoint takes no credentials and no options; " + credentialsAdvice)
	}
	address, err := url.Parse(endpoint)
	if err == nil && address.Port() != "" {
		_, err = strconv.ParseUint(address.Port(), 10, 16)
	}
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" || address.Fragment != "" {
		return fmt.Errorf("S3 endpoint %q: write http://HOST:PORT or https://HOST", endpoint)
	}
	return nil
}
