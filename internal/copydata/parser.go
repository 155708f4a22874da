package copydata

import (
	"time"

	"github.com/heddledb/heddle/internal/value"
)

// parser turns lines of the text and CSV formats into rows, for one goroutine at a time.
type parser struct {
	options Options
	columns []Column
	zone    *time.Location

	forceNotNull, forceNull []bool

	column string // the one that could not be read, if any
	fields []field
}

// field is a value of the text or CSV format, with its escapes and quotes resolved.
type field struct {
	text    string
	escaped bool // it had escapes or quotes
	null    bool
}

// parse fills row, which has a place for each column.
func (p *parser) parse(line string, row []value.Value) error {
	err := p.split(line)
	for i := 0; i < len(p.fields) && err == nil; i++ {
		if f := &p.fields[i]; f.null && !p.forceNotNull[i] || p.forceNull[i] && f.escaped && f.text == p.options.null {
			row[i] = value.Null
		} else if row[i], err = value.ParseText(f.text, p.columns[i].Type, p.zone); err != nil {
			p.column = p.columns[i].Name
		}
	}
	return err
}

func (p *parser) checkHeader(line string) error {
	if !p.options.matchHeader {
		return p.skip(line)
	}
	if err := p.split(line); err != nil {
		return err
	}
	for i, column := range p.columns {
		if got := p.fields[i].text; got != column.Name {
			return malformed("column name mismatch in header line field %d: got %.100q, expected %q", i+1, got, column.Name)
		}
	}
	return nil
}

// split sets fields to one for each column.
func (p *parser) split(line string) error {
	if err := value.CheckText(line); err != nil {
		return err
	}
	p.fields = p.fields[:0]
	more := line != "" || len(p.columns) > 0
	for _, column := range p.columns {
		if !more {
			return malformed("missing data for column %q", column.Name)
		}
		f, length, err := p.cut(line)
		if err != nil {
			p.column = column.Name
			return err
		}
		f.null = line[:length] == p.options.null
		p.fields = append(p.fields, f)
		if more = length < len(line); more {
			line = line[length+1:]
		}
	}
	if more {
		return malformed("extra data after last expected column")
	}
	return nil
}

// skip checks the form of a line whose fields are not wanted. A file whose lines end in CR alone is one such
// line, and must not pass for a header with no rows.
func (p *parser) skip(line string) error {
	if err := value.CheckText(line); err != nil {
		return err
	}
	for {
		_, length, err := p.cut(line)
		if err != nil || length == len(line) {
			return err
		}
		line = line[length+1:]
	}
}

// cut returns the first field of a line, and its length there.
func (p *parser) cut(line string) (field, int, error) {
	if p.options.csv() {
		return p.cutCSV(line)
	}
	return p.cutText(line)
}
