package foreign

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/outbound"
	"github.com/heddledb/heddle/internal/value"
)

// HTTP finds a row by a GET for each key.
type HTTP struct {
	template string
	header   http.Header
	maxBytes int64
	client   *outbound.Client
	key      []value.Field
	columns  []ingest.Column
}

// placeholder is the name of a column in a URL.
var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// idleTimeout is shorter than that of most servers and proxies, which close a connection without a word.
const idleTimeout = 30 * time.Second

// NewHTTP checks a template, which is a URL with {column} for each column of the key. Its error quotes none of it.
func NewHTTP(template string, header http.Header, secure *tls.Config, maxBytes int64, r *catalog.Relation, calls int) (*HTTP, error) {
	h := &HTTP{template: template, header: header, maxBytes: maxBytes}
	h.client = outbound.NewClient(outbound.Config{TLS: secure, Idle: calls, IdleTimeout: idleTimeout})
	var all []value.Field
	all, h.key = Columns(r)
	for _, c := range all {
		h.columns = append(h.columns, ingest.Column{Name: c.Name, Type: c.Type})
	}
	return h, h.checkTemplate()
}

func (h *HTTP) checkTemplate() error {
	bare := h.template
	for _, c := range h.key {
		if !strings.Contains(bare, "{"+c.Name+"}") {
			return fmt.Errorf("it must have {%s} where that column of the key goes", c.Name)
		}
		bare = strings.ReplaceAll(bare, "{"+c.Name+"}", "x")
	}
	if strings.ContainsAny(bare, "{}#") {
		return errors.New("it may have braces only around a column of the key, and no fragment")
	}
	before, _, _ := strings.Cut(h.template, "{")
	address, err := url.Parse(bare)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return errors.New("it must be like https://host/path/{column}")
	} else if _, rest, _ := strings.Cut(before, "://"); !strings.ContainsAny(rest, "/?") {
		return errors.New("a key can go only in its path or its query")
	}
	return nil
}

// address returns the URL for a key. Nothing in a key can change any other part of it.
func (h *HTTP) address(key value.Row) (string, error) {
	filled := placeholder.ReplaceAllStringFunc(h.template, func(name string) string {
		i := slices.IndexFunc(h.key, func(c value.Field) bool { return "{"+c.Name+"}" == name })
		return strings.ReplaceAll(url.QueryEscape(textOf(key.Get(i), h.key[i].Type)), "+", "%20")
	})
	given, _, _ := strings.Cut(h.template, "?")
	path, _, _ := strings.Cut(filled, "?")
	written := strings.Split(given, "/")
	for i, segment := range strings.Split(path, "/") { // servers resolve these however they are escaped
		if segment != written[i] && (segment == "" || segment == "." || segment == "..") {
			return "", errors.New("that key cannot be a part of the path of a URL")
		}
	}
	return filled, nil
}

// Find is a Finder.
func (h *HTTP) Find(ctx context.Context, keys []value.Row) (found []Found, err error) {
	found = make([]Found, len(keys))
	for i := 0; i < len(keys) && err == nil; i++ {
		found[i], err = h.get(ctx, keys[i])
	}
	return found, err
}

func (h *HTTP) get(ctx context.Context, key value.Row) (Found, error) {
	address, refusal := h.address(key)
	if refusal != nil {
		return Found{Refusal: refusal}, nil
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return Found{}, errors.New("its URL is not valid")
	}
	request.Header = h.header.Clone()
	response, err := h.client.Do(request)
	if err != nil {
		return Found{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, h.maxBytes+1))
	if err != nil {
		return Found{}, fmt.Errorf("%s broke off its answer: %w", request.URL.Host, err)
	}
	status := fmt.Errorf("%s answered %d %s", request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	switch response.StatusCode {
	case http.StatusOK:
		row, refusal := h.read(body)
		return Found{row, refusal}, nil
	case http.StatusNotFound, http.StatusGone, http.StatusNoContent:
		return Found{}, nil
	case http.StatusBadRequest, http.StatusRequestURITooLong, http.StatusUnprocessableEntity:
		return Found{Refusal: status}, nil
	}
	return Found{}, status
}

func (h *HTTP) read(body []byte) ([]value.Value, error) {
	switch text := bytes.TrimSpace(body); {
	case int64(len(body)) > h.maxBytes:
		return nil, fmt.Errorf("the answer is longer than max_bytes, which is %d", h.maxBytes)
	case string(text) == "null":
		return nil, nil
	case !json.Valid(text) || text[0] != '{':
		return nil, errors.New("the answer is not a JSON object")
	}
	row := make([]value.Value, len(h.columns))
	options := ingest.Options{Format: ingest.JSON, AllowExtra: true, AllowMissing: true}
	return row, ingest.NewReader(bytes.NewReader(body), h.columns, options).Read(row)
}

// Close follows the last call.
func (h *HTTP) Close() { h.client.Close() }
