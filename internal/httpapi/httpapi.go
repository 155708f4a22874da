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

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
