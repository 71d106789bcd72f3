package web

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// table is every route. It is complete before main begins.
var table []route

func register(routes ...route) { table = append(table, routes...) }

type route struct {
	method, path, summary string
	right                 right
	// request has fields that are tagged path, query or json. It is nil for a route that takes nothing.
	request reflect.Type
	// response is nil for a route that answers with a mediaType other than JSON.
	response  reflect.Type
	mediaType string
	// failure is the body of an error, if that has more than a problem.
	failure reflect.Type
	// accepts lists the media types of a body that is not JSON.
	accepts []string
	serve   func(*api, http.ResponseWriter, *http.Request)
}

// nothing is the request or the response of a route that has none.
type nothing struct{}

// jsonRoute takes a pattern such as "GET /v1/topics/{topic}". See bind for how In is filled.
func jsonRoute[In, Out any](pattern, summary string, needs right, handle func(*api, context.Context, In) (Out, error)) route {
	r := rawRoute(pattern, summary, needs, jsonType, func(a *api, w http.ResponseWriter, request *http.Request) {
		var in In
		var out Out
		err := bind(w, request, &in)
		if err == nil {
			out, err = handle(a, request.Context(), in)
		}
		if err != nil {
			turnDown(w, request, err)
			return
		}
		writeJSON(w, http.StatusOK, out)
	})
	r.request, r.response = reflect.TypeFor[In](), reflect.TypeFor[Out]()
	return r
}

// rawRoute is for what jsonRoute cannot say: text, pages, cookies, bodies of any size.
func rawRoute(pattern, summary string, needs right, mediaType string, serve func(*api, http.ResponseWriter, *http.Request)) route {
	method, path, _ := strings.Cut(pattern, " ")
	return route{method: method, path: path, summary: summary, right: needs, mediaType: mediaType, serve: serve}
}

// right is what a caller needs for a route, in the terms of Kafka's ACLs.
type right struct {
	kind      rightKind
	operation kmsg.ACLOperation
	resource  kmsg.ACLResourceType
	// parameter is the wildcard of the path that names the resource. The cluster has none.
	parameter string
}

type rightKind int

const (
	// aclRight is checked before the route is served.
	aclRight rightKind = iota
	// publicRight needs no login.
	publicRight
	// perResourceRight needs a login. The brokers then check each topic and group, as for a Kafka client.
	perResourceRight
)

var (
	public          = right{kind: publicRight}
	perResource     = right{kind: perResourceRight}
	describeCluster = onCluster(kmsg.ACLOperationDescribe)
	alterCluster    = onCluster(kmsg.ACLOperationAlter)
)

func onCluster(operation kmsg.ACLOperation) right {
	return right{operation: operation, resource: kmsg.ACLResourceTypeCluster}
}

func onTopic(operation kmsg.ACLOperation) right {
	return right{operation: operation, resource: kmsg.ACLResourceTypeTopic, parameter: "topic"}
}

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
)

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	writeHeader(w, status, jsonType)
	_ = json.NewEncoder(w).Encode(body) // Only a client that has gone can make it fail.
}

func writeText(w http.ResponseWriter, status int, text string) {
	writeHeader(w, status, textType)
	_, _ = w.Write([]byte(text + "\n"))
}

func writeHeader(w http.ResponseWriter, status int, mediaType string) {
	hurry(w)
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
}
