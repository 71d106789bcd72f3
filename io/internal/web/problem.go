package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

// errorCode names a kind of problem for programs. Each is kept for good.
type errorCode string

// problem is the body of an error.
type problem struct {
	status int
	// Code is stable.
	Code errorCode `json:"code"`
	// Message is for people.
	Message string `json:"message"`
}

func (p problem) Error() string { return p.Message }

func refuse(status int, code errorCode, format string, arguments ...any) problem {
	return problem{status, code, fmt.Sprintf(format, arguments...)}
}

func badRequest(format string, arguments ...any) problem {
	return refuse(http.StatusBadRequest, "bad_request", format, arguments...)
}

// meaning is how an error from below is answered.
type meaning struct {
	err    error
	status int
	code   errorCode
}

var meanings = []meaning{
	{cluster.ErrUnknownNode, http.StatusNotFound, "unknown_node"},
	{cluster.ErrLastCopy, http.StatusConflict, "last_copy"},
	{cluster.ErrNotNow, http.StatusConflict, "not_possible"},
	{cluster.ErrNotBroker, http.StatusConflict, "not_possible"},
	{cluster.ErrUnavailable, http.StatusServiceUnavailable, "no_master"},
	{cluster.ErrInvalid, http.StatusBadRequest, "bad_request"},
	{core.ErrUnknownDirectory, http.StatusNotFound, "unknown_directory"},
	{ErrNotReady, http.StatusServiceUnavailable, "not_ready"},
	{context.DeadlineExceeded, http.StatusGatewayTimeout, "timed_out"},
}

// explain gives one more error its status and code. Like register, it is called from init.
func explain(err error, status int, code errorCode) {
	meanings = append(meanings, meaning{err, status, code})
}

func problemOf(err error) problem {
	if worded, ok := errors.AsType[problem](err); ok {
		worded.Message = err.Error()
		return worded
	}
	for _, m := range meanings {
		if errors.Is(err, m.err) {
			return problem{m.status, m.code, err.Error()}
		}
	}
	return problem{http.StatusInternalServerError, "failed", err.Error()}
}

func writeProblem(w http.ResponseWriter, err error) {
	p := problemOf(err)
	writeJSON(w, p.status, p)
}
