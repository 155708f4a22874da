package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// A browser lets any page send requests to any address, with the user's saved password or, on loopback, in no need of one.
// It says which page asks in Origin or Sec-Fetch-Site. A site that points its own name at 127.0.0.1 shows in Host.

// Origins are the other sites whose pages may use the port, as browsers write them.
type Origins []*url.URL

// ParseOrigins reads URLs such as https://app.example.com.
func ParseOrigins(texts []string) (origins Origins, _ error) {
	for _, text := range texts {
		u, err := url.Parse(strings.ToLower(strings.TrimSuffix(strings.TrimSpace(text), "/")))
		if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") || u.String() != u.Scheme+"://"+u.Host {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not an origin", text).
				WithHint("Write a scheme, a host and any port, such as https://app.example.com or http://localhost:5173.")
		}
		u.Host = strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
		origins = append(origins, u)
	}
	return origins, nil
}

func (s *server) checkHost(r *http.Request) error {
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	address, _ := netip.ParseAddr(name)
	// With TLS, the browser has checked the name against the certificate.
	if !s.loopback || connOf(r).encrypted || name == "" || name == "localhost" || address.IsLoopback() ||
		slices.ContainsFunc(s.Origins, func(o *url.URL) bool { return o.Hostname() == name }) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "this port is on loopback, and does not answer to the name %q", name).
		WithHint("Use localhost. Behind a proxy, name the site with --allow-origin.")
}

// checkOrigin refuses a request from another site's page, unless that is allowed. It then lets the page read the answer.
func (s *server) checkOrigin(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Vary", "Origin")
	origin, host := strings.ToLower(r.Header.Get("Origin")), strings.ToLower(r.Host)
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case origin == "" && site != "cross-site" && site != "same-site":
	case origin == "https://"+host, origin == "http://"+host && !connOf(r).encrypted:
	case slices.ContainsFunc(s.Origins, func(o *url.URL) bool { return o.String() == origin }):
		w.Header().Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		w.Header().Set("Access-Control-Allow-Credentials", "true")
	default:
		return sqlerr.New(sqlerr.InsufficientPrivilege, "a page of another site may not use this port").
			WithDetail("Its origin is %q.", origin).WithHint("Name the site with --allow-origin.")
	}
	return nil
}

// permit answers a browser that asks what a page may send.
func permit(w http.ResponseWriter, method string) {
	w.Header().Set("Access-Control-Allow-Methods", method)
	w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Content-Encoding, Idempotency-Key, Last-Event-ID")
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}
