// Package outbound owns what connectors' requests over HTTP have in common: their secrets reach only the host that was named,
// and no error.
package outbound

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// Client follows no redirect, so that headers and rows go nowhere else.
type Client struct{ client http.Client }

// Config says how a Client connects.
type Config struct {
	TLS         *tls.Config   // may be nil
	Timeout     time.Duration // of a request with its answer; 0 leaves that to the request's context
	Idle        int           // connections that are kept for the next request
	IdleTimeout time.Duration
}

// NewClient returns a client, which has yet to connect.
func NewClient(config Config) *Client {
	return &Client{http.Client{
		Timeout: config.Timeout,
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: config.TLS, ForceAttemptHTTP2: true,
			MaxIdleConnsPerHost: config.Idle, IdleConnTimeout: config.IdleTimeout,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Do sends a request. Its error names only the host, since the rest of a URL is often a secret.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	response, err := c.client.Do(request)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%s has not answered: %w", request.URL.Host, wrapper.Err)
	}
	return response, err
}

// Close ends the idle connections.
func (c *Client) Close() { c.client.CloseIdleConnections() }
