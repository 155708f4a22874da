package httpapi

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestProbes(t *testing.T) {
	for _, c := range []struct {
		path   string
		cause  error
		status int
		body   string
	}{
		{"/healthz", errors.New("the disk is full"), http.StatusOK, "ok\n"},
		{"/readyz", errors.New("the disk is full"), http.StatusServiceUnavailable, "not ready\n"},
		{"/readyz", nil, http.StatusOK, "ok\n"},
	} {
		got := httptest.NewRecorder()
		Handler(func() error { return c.cause }).ServeHTTP(got, httptest.NewRequest(http.MethodGet, c.path, nil))
		if got.Code != c.status || got.Body.String() != c.body {
			t.Errorf("%s with %v: %d %q", c.path, c.cause, got.Code, got.Body)
		}
	}
}
