package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// report is an error or a notice as clients see it.
type report struct {
	Severity   string      `json:"severity,omitempty"` // of a notice
	Code       sqlerr.Code `json:"code"`
	Message    string      `json:"message"`
	Detail     string      `json:"detail,omitempty"`
	Hint       string      `json:"hint,omitempty"`
	Where      string      `json:"where,omitempty"`
	Position   int         `json:"position,omitempty"` // in characters, from 1
	Line       int         `json:"line,omitempty"`     // of a body that was to be ingested
	Column     string      `json:"column,omitempty"`
	Constraint string      `json:"constraint,omitempty"`
}

// quoted is an error whose position refers to a text.
type quoted struct {
	error
	source string
}

func (q *quoted) Unwrap() error { return q.error }

// within returns an error that arose from a text, or nil.
func within(source string, err error) error {
	if err == nil {
		return nil
	}
	return &quoted{err, source}
}

func reportOf(err error) report {
	e := sqlerr.From(err)
	r := report{Code: e.Code, Message: e.Message, Detail: e.Detail, Hint: e.Hint, Where: e.Where, Column: e.Column, Constraint: e.Constraint}
	if q, ok := errors.AsType[*quoted](err); ok && 0 < e.Position && e.Position <= len(q.source)+1 {
		r.Position = utf8.RuneCountInString(q.source[:e.Position-1]) + 1
	}
	if bad, ok := errors.AsType[*ingest.Error](err); ok {
		r.locate(bad)
	}
	return r
}

func noticeOf(notice *sqlerr.Error) report {
	r := reportOf(notice)
	if r.Severity = "WARNING"; r.Code[:2] == "00" || r.Code[:2] == "42" {
		r.Severity = "NOTICE"
	}
	return r
}

// appendJSON is for plain data, which cannot fail to be marshalled.
func appendJSON(dst []byte, data any) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(data)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// refusal is an error whose status does not follow from its SQLSTATE.
type refusal struct {
	error
	status int
}

func (r *refusal) Unwrap() error { return r.error }

func refuse(status int, cause error) error { return &refusal{cause, status} }

// statuses are by SQLSTATE, or else by its class. All others are the request's fault.
var statuses = map[sqlerr.Code]int{
	"28": http.StatusUnauthorized, sqlerr.InsufficientPrivilege: http.StatusForbidden,
	sqlerr.UniqueViolation: http.StatusConflict, "40": http.StatusConflict, sqlerr.LockNotAvailable: http.StatusConflict,
	sqlerr.ObjectInUse: http.StatusConflict, sqlerr.QueryCanceled: http.StatusGatewayTimeout,

	"53": http.StatusServiceUnavailable, "57": http.StatusServiceUnavailable, sqlerr.ConnectionFailure: http.StatusServiceUnavailable,
	sqlerr.SourceUnreachable: http.StatusServiceUnavailable,

	"58": http.StatusInternalServerError, "XX": http.StatusInternalServerError,

	sqlerr.StatementCompletionUnknown: http.StatusInternalServerError,
}

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	code := sqlerr.From(err).Code
	for _, key := range []sqlerr.Code{code, code[:2]} {
		if status, ok := statuses[key]; ok {
			return status
		}
	}
	return http.StatusBadRequest
}

// orCause puts a statement that was cancelled down to whatever ended its context.
func orCause(ctx context.Context, err error) error {
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// maxDiscardedBytes is how much of a body is still taken after its refusal.
const maxDiscardedBytes = 4 * maxIngestBytes

func replyError(w http.ResponseWriter, r *http.Request, err error) {
	err = orCause(r.Context(), err)
	status := statusOf(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Heddle", charset="UTF-8"`)
	}
	// Many clients read nothing until they have sent all, and would see only a broken connection.
	sending := r.ContentLength != 0 && r.Header.Get("Expect") == "" && http.NewResponseController(w).EnableFullDuplex() == nil
	if sending && status == http.StatusRequestEntityTooLarge {
		w.Header().Set("Connection", "close")
	}
	if reply(w, status, append(appendJSON(nil, reportOf(err)), '\n')); sending && http.NewResponseController(w).Flush() == nil {
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscardedBytes)
	}
}

func reply(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_ = write(w, body) // there is nobody left to tell
}

// write has a time that starts now. A short answer leaves only when its request ends, and so after its session has.
func write(w http.ResponseWriter, data []byte) error {
	if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTime)); err != nil {
		return err
	}
	_, err := w.Write(data)
	return err
}
