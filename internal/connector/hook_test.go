package connector_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// hook is a service that a webhook sink posts to.
type hook struct {
	*httptest.Server

	mu       sync.Mutex
	answer   func(http.ResponseWriter, call) // nil accepts
	calls    []call
	accepted []call // each key once
}

type call struct {
	*http.Request
	at        time.Time
	key, body string
}

func newHook(t *testing.T) *hook {
	h := &hook{}
	h.Server = httptest.NewServer(h)
	t.Cleanup(h.Close)
	return h
}

func (h *hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	c := call{r, time.Now(), r.Header.Get("Idempotency-Key"), string(body)}
	h.mu.Lock()
	answer := h.answer
	if h.calls = append(h.calls, c); answer == nil {
		h.accept(c)
	}
	h.mu.Unlock()
	if answer != nil {
		answer(w, c)
	}
}

// accept is called with the lock.
func (h *hook) accept(c call) {
	if !slices.ContainsFunc(h.accepted, func(earlier call) bool { return earlier.key == c.key }) {
		h.accepted = append(h.accepted, c)
	}
}

func (h *hook) answerWith(answer func(http.ResponseWriter, call)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

func status(code int) func(http.ResponseWriter, call) {
	return func(w http.ResponseWriter, _ call) { w.WriteHeader(code) }
}

func (h *hook) all() []call {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.calls)
}

// changes returns what has been accepted, without positions.
func (h *hook) changes() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var all []string
	for _, c := range h.accepted {
		var body struct {
			Changes []struct {
				Op       string
				Row, Old json.RawMessage
			}
		}
		if err := json.Unmarshal([]byte(c.body), &body); err != nil {
			return fmt.Sprint(c.body, err)
		}
		for _, change := range body.Changes {
			all = append(all, change.Op+string(change.Old)+string(change.Row))
		}
	}
	return strings.Join(all, " ")
}

func (h *hook) await(n *node, want string) {
	n.t.Helper()
	eventually(n.t, func() (string, string) { return h.changes(), want }, n)
}

// checkKeys fails if one key has come with two bodies.
func (h *hook) checkKeys(t *testing.T) {
	t.Helper()
	bodies := map[string]string{}
	for _, c := range h.all() {
		if body, seen := bodies[c.key]; seen && body != c.body || c.key == "" {
			t.Errorf("key %q has both %s and %s", c.key, body, c.body)
		}
		bodies[c.key] = c.body
	}
}
