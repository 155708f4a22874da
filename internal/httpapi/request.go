package httpapi

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// readStep is how much of a body is taken between looks at the limit on memory.
const readStep = 256 << 10

// readBody takes a whole body before anything is done with it, so that a slow client holds no lock.
func (s *server) readBody(w http.ResponseWriter, r *http.Request, limitBytes int64) ([]byte, error) {
	tooLong := func() error {
		return refuse(http.StatusRequestEntityTooLarge,
			sqlerr.New(sqlerr.ProgramLimitExceeded, "the body is longer than %d MB", limitBytes>>20).WithHint("Send it in parts."))
	}
	if r.ContentLength > limitBytes {
		return nil, tooLong()
	} else if r.ContentLength == 0 {
		return nil, nil
	}
	if err := http.NewResponseController(w).SetReadDeadline(time.Now().Add(transferTime)); err != nil {
		return nil, err
	}
	input, err := io.Reader(http.MaxBytesReader(w, r.Body, limitBytes)), error(nil)
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		input, err = gzip.NewReader(input)
	default:
		return nil, refuse(http.StatusUnsupportedMediaType, sqlerr.Unsupported("the Content-Encoding %q", encoding).WithHint("Use gzip."))
	}
	var body bytes.Buffer
	for err == nil && int64(body.Len()) <= limitBytes {
		if _, err = io.CopyN(&body, input, readStep); err == nil {
			if err := s.db.Memory().Store(readStep); err != nil {
				return nil, err
			}
		}
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || int64(body.Len()) > limitBytes {
		return nil, tooLong()
	} else if !errors.Is(err, io.EOF) {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "cannot read the body: %v", err)
	}
	return body.Bytes(), nil
}

// decode reads a JSON object, which must have no member that is not asked for.
func decode(text []byte, into any) error {
	if err := value.CheckText(string(text)); err != nil { // the decoder would mend it silently
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if _, more := decoder.Token(); err == nil && !errors.Is(more, io.EOF) {
		err = errors.New("there is more after its end")
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		name := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		if name == "" {
			name = "it"
		}
		err = errors.New(name + " cannot be a JSON " + wrong.Value)
	}
	if err != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "the request is not as expected: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// queryOf returns the parameters in a request's URL, which must be among those that are known.
func queryOf(r *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "the URL is malformed: %v", err).WithHint("Percent-encode its values.")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "there is no parameter %q", name).
				WithDetail("The parameters are %s.", strings.Join(known, ", "))
		}
	}
	return query, nil
}
