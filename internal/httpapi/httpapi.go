// Package httpapi owns the server's HTTP port. It reaches the database only through what it is given.
package httpapi

import (
	"fmt"
	"net/http"
)

// Handler returns the routes. ready says why the database cannot serve, or nil if it can.
func Handler(ready func() error) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /healthz", probe(func() error { return nil }))
	routes.Handle("GET /readyz", probe(ready))
	return routes
}

// probe gives no reason, since anyone may ask, and an error can name files, addresses and data.
func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if check() != nil {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
