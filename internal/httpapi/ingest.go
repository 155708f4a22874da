package httpapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// maxIngestBytes bounds a body, which is one transaction.
const maxIngestBytes = 64 << 20

// formats are by the end of a media type, which follows a slash or a plus.
var formats = map[string]ingest.Format{
	"json": ingest.JSON, "jsonl": ingest.JSON, "jsonlines": ingest.JSON, "json-lines": ingest.JSON, "ndjson": ingest.JSON,
	"csv": ingest.CSV, "tab-separated-values": ingest.CSV, "xml": ingest.XML,
}

// receipt is the answer to an ingestion.
type receipt struct {
	Rows     int      `json:"rows"`
	Repeated bool     `json:"repeated,omitempty"` // it had been done before
	Ignored  []string `json:"ignored,omitempty"`  // the fields that are no column
}

func (s *server) ingest(w http.ResponseWriter, r *http.Request, own *session.Session) error {
	options, err := optionsOf(r)
	if err != nil {
		return err
	}
	media, charset := mediaOf(r)
	if options.Format = formats[strings.TrimPrefix(media[strings.LastIndexAny(media, "/+")+1:], "x-")]; options.Format == 0 {
		return refuse(http.StatusUnsupportedMediaType, sqlerr.Unsupported("the Content-Type %q", media).
			WithHint("Use application/json, application/x-ndjson, text/csv or application/xml."))
	}
	target, err := own.Target(r.Context(), nameOf(r.PathValue("name")))
	if sqlerr.Is(err, sqlerr.UndefinedTable) || sqlerr.Is(err, sqlerr.InvalidSchemaName) {
		return refuse(http.StatusNotFound, err)
	} else if err != nil {
		return err
	}
	body, err := s.readBody(w, r, maxIngestBytes)
	if err == nil && options.Format != ingest.XML { // which names its own encoding
		body, err = toUnicode(body, charset)
	}
	if err != nil {
		return err
	}
	options.Zone = own.Zone()
	l := newLoader(own, target, body, options)
	if key := r.Header.Get("Idempotency-Key"); key != "" {
		l.writer = writerFor(key, target, body)
	}
	done, err := l.load(r.Context())
	if err == nil {
		reply(w, http.StatusOK, append(appendJSON(nil, done), '\n'))
	}
	return err
}

// nameOf reads a name as SQL does, and takes one that SQL would want in quotes as it is.
func nameOf(text string) sql.QualifiedName {
	if subject, err := sql.ParseSubject(text); err == nil && subject.Query == nil {
		return subject.Name
	}
	return sql.QualifiedName{Name: text}
}

func mediaOf(r *http.Request) (media, charset string) {
	media, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // what is malformed has no format
	return media, strings.ToLower(parameters["charset"])
}

func toUnicode(body []byte, charset string) ([]byte, error) {
	if charset == "" || charset == "utf-16" || charset == "utf-8" || charset == "utf8" { // the reader sees to these
		return body, nil
	}
	encoding, err := htmlindex.Get(charset)
	if err != nil {
		return nil, refuse(http.StatusUnsupportedMediaType, sqlerr.Unsupported("the charset %q", charset))
	}
	return encoding.NewDecoder().Bytes(body)
}

// writerFor names the writer whose one commit is the use of a key on a target.
func writerFor(key string, target *catalog.Relation, body []byte) string {
	scoped, digest := sha256.Sum256(fmt.Append(nil, target.ID, " ", key)), sha256.Sum256(body)
	return fmt.Sprintf("%s%x/%x", engine.KeyPrefix, scoped[:16], digest[:8])
}

func optionsOf(r *http.Request) (o ingest.Options, _ error) {
	query, err := queryOf(r, "dates", "decimal", "epoch", "element", "extra")
	if err != nil {
		return o, err
	}
	o.Element = query.Get("element")
	err = cmp.Or(
		choose(query, "dates", ingest.DateOrders, &o.Dates), choose(query, "decimal", ingest.DecimalMarks, &o.Decimal),
		choose(query, "epoch", ingest.EpochUnits, &o.Epoch),
		choose(query, "extra", map[string]bool{"ignore": true, "refuse": false}, &o.AllowExtra))
	return o, err
}

func choose[T any](query url.Values, name string, choices map[string]T, into *T) error {
	var known bool
	if *into, known = choices[query.Get(name)]; known || !query.Has(name) {
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "%s must be one of %s", name, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
}

var advice = map[ingest.Option]string{
	ingest.OptionDates:      "Write dates as 2026-01-31, or add ?dates=day-first or ?dates=month-first.",
	ingest.OptionDecimal:    "Keep to one decimal mark, and name it with ?decimal=point or ?decimal=comma.",
	ingest.OptionEpoch:      "Write the time as 2026-01-31 12:00, or give its unit with ?epoch=s, ms, us or ns.",
	ingest.OptionElement:    "Name the element of the records with ?element=NAME.",
	ingest.OptionAllowExtra: "To skip such fields, add ?extra=ignore.",
}

// locate says where in a body the error lies, and which parameter would settle it.
func (r *report) locate(bad *ingest.Error) {
	if r.Line = bad.Line; bad.Column != "" {
		r.Column, r.Message = bad.Column, fmt.Sprintf("column %q: %s", bad.Column, r.Message)
	}
	r.Message = fmt.Sprintf("line %d: %s", bad.Line, r.Message)
	r.Hint = strings.TrimSpace(r.Hint + " " + advice[bad.Option])
}
