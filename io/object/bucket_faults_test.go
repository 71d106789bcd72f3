package object

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/s3test"
)

const mockURL = "s3://logs/tier"

func startMock(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func openMock(t *testing.T, handler http.HandlerFunc) blocking {
	s3test.SetEnvironment(t)
	return open(t, mockURL, startMock(t, handler))
}

// replying takes headers as "Name: value".
func replying(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func failing(status int, code string, headers ...string) http.HandlerFunc {
	return replying(status, "<Error><Code>"+code+"</Code><Message>two\nlines</Message></Error>", headers...)
}

const anETag = `ETag: "1"`

func TestEachAnswerOfAStoreHasItsKindAndItsAdvice(t *testing.T) {
	for _, c := range []struct {
		reply  http.HandlerFunc
		kind   error
		saying string
	}{
		{failing(409, "ConditionalRequestConflict"), nil, "can be tried again (409 ConditionalRequestConflict: two lines)"},
		{failing(503, "SlowDown"), nil, "busy or down"},
		{failing(500, "InternalError"), nil, "the store failed"},
		{failing(400, "RequestTimeout"), nil, "check the network"},
		{replying(502, "<html><h1>Bad Gateway</html>"), nil, "the store failed"},
		{replying(404, "404 page not found"), nil, "check that the S3 endpoint"},
		{replying(404, ""), nil, "check that the S3 endpoint"},
		{replying(307, "", "Location: /elsewhere"), nil, "307"},
		{failing(404, "NoSuchBucket"), env.ErrRefused, "there is no bucket logs"},
		{failing(403, "AccessDenied"), env.ErrRefused, "s3:ListBucket on bucket logs"},
		{replying(403, ""), env.ErrRefused, "access is denied"},
		{failing(403, "InvalidAccessKeyId"), env.ErrRefused, "AWS_ACCESS_KEY_ID"},
		{failing(403, "SignatureDoesNotMatch"), env.ErrRefused, "AWS_SECRET_ACCESS_KEY"},
		{failing(400, "ExpiredToken"), env.ErrRefused, "renew AWS_SESSION_TOKEN"},
		{failing(403, "RequestTimeTooSkewed"), env.ErrRefused, "clock"},
		{failing(403, "InvalidObjectState"), env.ErrRefused, "archived"},
		{failing(301, "PermanentRedirect", "X-Amz-Bucket-Region: eu-west-1"), env.ErrRefused, "set AWS_REGION=eu-west-1"},
		{failing(400, "AuthorizationHeaderMalformed"), env.ErrRefused, "check AWS_REGION"},
		{failing(501, "NotImplemented"), env.ErrRefused, "upgrade it"},
		{failing(507, "XMinioStorageFull"), env.ErrNoSpace, "the store is full"},
		{failing(403, "QuotaExceeded"), env.ErrNoSpace, "quota"},
	} {
		store := openMock(t, c.reply)
		store.bucket().honoursCondition.Store(true)
		for _, err := range store.tryAll() {
			requireFailure(t, err, c.kind, c.saying)
			require.ErrorContains(t, err, mockURL)
		}
	}
}

func TestAnAnswerCountsOnlyForTheOperationItFits(t *testing.T) {
	missing := openMock(t, failing(404, "NoSuchKey"))
	require.ErrorIs(t, missing.get("a"), env.ErrNotFound)
	require.NoError(t, missing.delete("a"))
	requireFailure(t, missing.put("a"), nil, "NoSuchKey")

	taken := openMock(t, failing(412, "PreconditionFailed"))
	require.ErrorIs(t, taken.putNew("a"), env.ErrExists)
	requireFailure(t, taken.put("a"), nil, "412")

	requireFailure(t, openMock(t, failing(416, "InvalidRange")).get("a"), nil, "416")
}

func TestAWebServerIsNotTakenForAStore(t *testing.T) {
	store := openMock(t, replying(200, "<html><body>Welcome</body></html>"))
	_, listed := store.firstPage("")
	for _, err := range []error{store.put("a"), store.putNew("a"), store.get("a"), listed} {
		requireFailure(t, err, nil, "not that of an S3 store")
	}
}

func TestAStoreThatIgnoresTheConditionGetsNoNewObject(t *testing.T) {
	store := openMock(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/logs/tier/.probe", r.URL.Path)
		replying(200, "", anETag)(w, r)
	})
	requireFailure(t, store.putNew("generation/2"), env.ErrRefused, "ignores If-None-Match")
}

func TestAConnectionIsNotUsedAgainAfterA412(t *testing.T) {
	var clients sync.Map
	store := openMock(t, func(w http.ResponseWriter, r *http.Request) {
		_, seen := clients.LoadOrStore(r.RemoteAddr, true)
		assert.False(t, seen)
		failing(412, "PreconditionFailed")(w, r)
	})
	for range 3 {
		require.ErrorIs(t, store.putNew("a"), env.ErrExists)
	}
}

func TestAPutIsPlainBytesUnderASignedDigest(t *testing.T) {
	store := openMock(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "abc", string(body))
		assert.EqualValues(t, 3, r.ContentLength)
		assert.Equal(t, "kAFQmDzST7DWlj99KOF/cg==", r.Header.Get("Content-Md5"))
		assert.Contains(t, r.Header.Get("Authorization"), "content-md5")
		assert.Equal(t, "UNSIGNED-PAYLOAD", r.Header.Get("X-Amz-Content-Sha256"))
		assert.NotRegexp(t, "(?i)checksum|chunked|trailer", fmt.Sprint(r.Header))
		replying(200, "", anETag)(w, r)
	})
	require.NoError(t, store.put("abc"))
}

func TestOnlyTheBytesThatWereAskedForAreReturned(t *testing.T) {
	middle, start := env.Range{Offset: 2, Bytes: 3}, env.Range{Bytes: 3}
	for name, c := range map[string]struct {
		part         env.Range
		reply        http.HandlerFunc
		want, saying string
		kind         error
	}{
		"Right":           {part: middle, reply: replying(206, "234", "Content-Range: bytes 2-4/10"), want: "234"},
		"Chunked":         {part: middle, reply: replying(206, "234", "Content-Range: bytes 2-4/10", "Transfer-Encoding: chunked"), want: "234"},
		"Endless":         {part: env.Range{Offset: 8, Bytes: math.MaxInt64}, reply: replying(206, "89", "Content-Range: bytes 8-9/10"), want: "89"},
		"PastTheEnd":      {part: middle, reply: failing(416, "InvalidRange")},
		"OfAnEmptyObject": {part: middle, reply: replying(200, "", anETag)},
		"IgnoredAtStart":  {part: start, reply: replying(200, "0123456789", anETag), want: "012"},
		"Ignored":         {part: middle, reply: replying(200, "0123456789", anETag), saying: "ignores the Range header", kind: env.ErrRefused},
		"Shifted":         {part: middle, reply: replying(206, "345", "Content-Range: bytes 3-5/10"), saying: `asked for "bytes=2-4"`},
		"Short":           {part: middle, reply: replying(206, "23", "Content-Range: bytes 2-3/10"), saying: "got 2 bytes"},
		"Long":            {part: middle, reply: replying(206, "2345", "Content-Range: bytes 2-4/10"), saying: "got 4 bytes"},
		"Garbled":         {part: middle, reply: replying(206, "234", "Content-Range: some"), saying: `as "some"`},
		"PartOfAWhole":    {reply: replying(206, "012", "Content-Range: bytes 0-2/10"), saying: "got 3 bytes"},
		"Cut":             {part: middle, reply: replying(206, "2", "Content-Range: bytes 2-4/10", "Content-Length: 3"), saying: "cut after 1 of 3 bytes"},
		"CutWhole":        {reply: replying(200, "0123", anETag, "Content-Length: 10"), saying: "cut after 4 of 10 bytes"},
		"Unmeasured":      {reply: replying(200, "0123", anETag, "Transfer-Encoding: identity"), saying: "no Content-Length"},
		"Vast":            {reply: replying(200, "0", anETag, "Content-Length: 5000000000000"), saying: "too much to read"},
	} {
		t.Run(name, func(t *testing.T) {
			data, err := openMock(t, c.reply).read("digits", c.part)
			require.Equal(t, c.want, string(data))
			if c.saying == "" {
				require.NoError(t, err)
			} else {
				requireFailure(t, err, c.kind, c.saying)
			}
		})
	}
}

func listingOf(truncated bool, next string, keys ...string) string {
	text := fmt.Sprintf("<ListBucketResult><IsTruncated>%t</IsTruncated><NextContinuationToken>%s</NextContinuationToken>", truncated, next)
	for _, key := range keys {
		text += "<Contents><Key>" + key + "</Key><Size>1</Size></Contents>"
	}
	return text + "</ListBucketResult>"
}

func TestAListingEndsOnlyWhereTheStoreSaysSo(t *testing.T) {
	list := func(document string, headers ...string) (env.Page, error) {
		return openMock(t, replying(200, document, headers...)).page("", "this")
	}
	page, err := list(listingOf(true, "next"))
	require.NoError(t, err)
	require.Equal(t, env.Page{Next: "next"}, page)

	page, err = list(listingOf(false, "stray", "other/a", "tier/", "tier/a", "tier/folder/", "tier/not ours"))
	require.NoError(t, err)
	require.Equal(t, env.Page{Objects: []env.ObjectInfo{{Key: "a", Bytes: 1}}}, page)

	for _, next := range []string{"", "this"} {
		_, err = list(listingOf(true, next, "tier/a"))
		requireFailure(t, err, nil, "no way to go on")
	}
	_, err = list(listingOf(false, "", "tier/b", "tier/a"))
	requireFailure(t, err, env.ErrRefused, "byte order")

	whole := listingOf(false, "", "tier/a", "tier/b")
	cut := whole[:strings.LastIndex(whole, "<Contents>")]
	for _, length := range []int{len(whole), len(cut)} {
		_, err = list(cut, "Content-Length: "+strconv.Itoa(length))
		requireFailure(t, err, nil, "cut short")
	}
}

func TestAHangEndsInATimeout(t *testing.T) {
	hanging := func(begin http.HandlerFunc) blocking {
		store := openMock(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			begin(w, r)
			<-r.Context().Done()
		})
		store.bucket().pace.patience = 30 * time.Millisecond
		return store
	}
	for _, err := range hanging(func(http.ResponseWriter, *http.Request) {}).tryAll() {
		requireFailure(t, err, nil, "timed out")
	}
	halfway := hanging(func(w http.ResponseWriter, r *http.Request) {
		replying(200, "<ListBucketResult>", anETag, "Content-Length: 1000")(w, r)
		w.(http.Flusher).Flush()
	})
	requireFailure(t, halfway.get("a"), nil, "timed out")
	_, err := halfway.firstPage("")
	requireFailure(t, err, nil, "timed out")
}

func TestAPutThatTimedOutSendsNothingOfTheRefilledBuffer(t *testing.T) {
	refilled, received := make(chan struct{}), make(chan []byte, 1)
	store := openMock(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = r.Body.Read(make([]byte, 1))
		<-refilled
		rest, _ := io.ReadAll(r.Body)
		received <- rest
	})
	store.bucket().pace.patience = 500 * time.Millisecond
	data := make([]byte, 32<<20)
	err := store.putData("a", data)
	copy(data, strings.Repeat("x", len(data)))
	close(refilled)

	requireFailure(t, err, nil, "timed out")
	rest := <-received
	require.Less(t, len(rest), len(data)-1)
	require.Zero(t, strings.Count(string(rest), "x"))
}

func TestColdReadsAreBoundedKeepTheirConnectionsAndHoldUpNoUpload(t *testing.T) {
	var waiting, connections atomic.Int64
	var clients sync.Map
	release := make(chan struct{}, 2*bucketReadsMax)
	store := openMock(t, func(w http.ResponseWriter, r *http.Request) {
		if _, seen := clients.LoadOrStore(r.RemoteAddr, true); !seen {
			connections.Add(1)
		}
		if r.Method == http.MethodGet {
			assert.LessOrEqual(t, waiting.Add(1), int64(bucketReadsMax))
			select {
			case <-release:
			case <-r.Context().Done():
			}
			waiting.Add(-1)
		}
		replying(200, "data", anETag)(w, r)
	})
	for range 2 {
		var reads []<-chan error
		for range cap(release) {
			reads = append(reads, store.begin(func(done func(error)) {
				store.Get("a", env.Range{}, func(_ []byte, err error) { done(err) })
			}))
		}
		eventually(t, func() bool { return waiting.Load() == bucketReadsMax })
		require.NoError(t, store.put("b"))
		for range reads {
			release <- struct{}{}
		}
		for _, read := range reads {
			require.NoError(t, <-read)
		}
	}
	require.LessOrEqual(t, connections.Load(), int64(bucketReadsMax+bucketChangesMax))
}

// The SDK happens to fence a body too, but does not promise to.
func TestARecalledLoanGivesNoMoreBytes(t *testing.T) {
	_, limit := usualPace.begin(t.Context())
	defer limit.stop()
	body := &loan{rest: []byte("abc"), limit: limit}
	_, err := body.Read(make([]byte, 1))
	require.NoError(t, err)

	body.recall()
	rest, err := io.ReadAll(body)
	require.NoError(t, err)
	require.Empty(t, rest)
}
