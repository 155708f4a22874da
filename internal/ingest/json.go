package ingest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// jsonParser reads objects that follow each other, or are the elements of one array. The decoder limits their
// nesting to 10,000 levels, as the type json does.
type jsonParser struct {
	decoder *json.Decoder
	lines   lineCounter
	columns *columns
	raw     json.RawMessage
	array   bool
	inside  bool // the array has been entered
}

func newJSONParser(text *bufio.Reader, columns *columns) *jsonParser {
	p := &jsonParser{columns: columns, array: firstCharacter(text) == '['}
	p.decoder = json.NewDecoder(io.TeeReader(text, &p.lines))
	return p
}

func (p *jsonParser) next(into *record) error {
	if p.array && !p.inside {
		_, _ = p.decoder.Token() // the bracket, which is known to be there
		p.inside = true
	}
	if p.array && !p.decoder.More() {
		return p.finishArray()
	}
	if err := p.decoder.Decode(&p.raw); err != nil {
		return p.explain(err)
	}
	into.line = p.lines.at(p.decoder.InputOffset() - int64(len(p.raw)))
	object := value.JSONText(p.raw)
	if object.Kind() != value.JSONObject {
		return place(malformed("a record must be a JSON object, but this is of type %s", object.Kind()), into.line, "")
	}
	p.columns.begin(into.line)
	return p.readFields(into, object, "")
}

// readFields takes the members of an object. One that is no column may hold some, which are named by their path, as in
// customer.id.
func (p *jsonParser) readFields(into *record, object value.JSONText, path string) error {
	for key, member := range object.Children() {
		name, err := key.Text()
		if err != nil {
			return place(err, into.line, "")
		}
		switch field, kind := path+name.Str(), member.Kind(); {
		case kind != value.JSONObject && kind != value.JSONNull || !p.columns.holds(field):
			err = p.columns.set(into, field, cell{encoded, string(member), into.line})
		case kind == value.JSONObject:
			err = p.readFields(into, member, field+".")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *jsonParser) finishArray() error {
	if _, err := p.decoder.Token(); err != nil {
		return p.explain(err)
	}
	p.array = false
	if _, err := p.decoder.Token(); err != nil {
		return p.explain(err)
	}
	return place(malformed("there is more after the end of the JSON array"), p.lines.at(p.decoder.InputOffset()), "")
}

// explain places an error of the decoder, which stands before the record that it could not read.
func (p *jsonParser) explain(err error) error {
	if errors.Is(err, io.EOF) && !p.array {
		return io.EOF
	}
	rest, _ := io.ReadAll(p.decoder.Buffered())
	record := bytes.TrimSpace(rest)
	line := p.lines.at(p.decoder.InputOffset() + int64(bytes.Index(rest, record)))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return place(malformed("the input ends in the middle of a JSON object or array"), line, "")
	}
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return place(err, line, "")
	}
	cause := malformed("invalid JSON: %v", syntax)
	if strings.HasSuffix(syntax.Error(), "exceeded max depth") {
		cause = sqlerr.New(sqlerr.ProgramLimitExceeded, "JSON is nested more than 10,000 levels deep")
	}
	// The decoder's own offset leaves out what it gave as tokens.
	if again, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(record, &p.raw)); ok && again.Error() == syntax.Error() {
		if later := bytes.Count(record[:max(again.Offset-1, 0)], []byte("\n")); later > 0 {
			cause = cause.WithDetail("The record begins on this line, and the mistake shows on line %d.", line+later)
		}
	}
	return place(cause, line, "")
}

// lineCounter is written the text, and then tells the lines of offsets that never go back.
type lineCounter struct {
	pending bytes.Buffer
	offset  int64 // of pending
	ends    int   // of lines, before pending
}

func (l *lineCounter) Write(text []byte) (int, error) { return l.pending.Write(text) }

func (l *lineCounter) at(offset int64) int {
	l.ends += bytes.Count(l.pending.Next(int(offset-l.offset)), []byte("\n"))
	l.offset = offset
	return l.ends + 1
}
