// Package ingest owns reading CSV, JSON and XML, as people and their programs write them, into typed rows. What can
// be read in only one way is read; what is in doubt is an Error that says where, why, and which option would settle
// it. It streams, in bounded memory, and knows nothing of files, tables or commands.
package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Format is the syntax of an input.
type Format uint8

// The formats. Without one, the first character decides: { or [ for JSON, < for XML, any other for CSV.
const (
	CSV  Format = iota + 1
	JSON        // objects one after another, as in JSON Lines, or an array of them
	XML
)

// Column is a column to be read.
type Column struct {
	Name     string
	Type     value.Type
	Optional bool // an input need not have it
}

// Options say what an input cannot say for itself. All may be left out.
type Options struct {
	Format       Format
	Zone         *time.Location // of times that name none; UTC if nil
	Dates        DateOrder
	Decimal      DecimalMark
	Epoch        time.Duration // the unit of a time that is written as a number
	Element      string        // the name of XML's records, at any depth; else they are the children of the root
	AllowExtra   bool          // fields that are no column are skipped
	AllowMissing bool          // every column is optional
}

// The words in which users give options.
var (
	DateOrders   = map[string]DateOrder{"day-first": DayFirst, "month-first": MonthFirst}
	DecimalMarks = map[string]DecimalMark{"point": DecimalPoint, "comma": DecimalComma}
	EpochUnits   = map[string]time.Duration{"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": 1}
)

// lookAheadBytes is how much of an input is held while a value such as 01/02/2024 waits for a later one to show how it
// is meant. That is some thousands of records, and no delay to speak of.
const lookAheadBytes = 4 << 20

// Reader reads the rows of one input.
type Reader struct {
	source    *source
	parser    parser
	columns   *columns
	converter converter

	current record
	ahead   []record // parsed, but not yet read
	err     error    // that the parser ended with
}

// parser finds the records of one format.
type parser interface {
	// next fills a record that is empty, or returns io.EOF.
	next(*record) error
}

// record is a row whose values are still text.
type record struct {
	line  int
	cells []cell // for each column
}

type cell struct {
	form form
	text string
	line int
}

// form is how a cell's text is to be understood.
type form uint8

const (
	absent  form = iota
	written      // as a person would: empty is NULL, and numbers follow local custom
	encoded      // as a JSON value
)

// NewReader returns a reader of rows that have the given columns. It reads nothing yet.
func NewReader(input io.Reader, list []Column, options Options) *Reader {
	options.Zone = cmp.Or(options.Zone, time.UTC)
	return &Reader{
		source: newSource(input), columns: newColumns(list, options), converter: newConverter(options),
		current: record{cells: make([]cell, len(list))},
	}
}

// Read fills row, which has a place for each column. It returns io.EOF after the last row. Any other error is an
// *Error, or else the input's own.
func (r *Reader) Read(row []value.Value) error {
	if len(r.ahead) > 0 {
		r.current, r.ahead[0], r.ahead = r.ahead[0], record{}, r.ahead[1:]
	} else if err := r.parse(&r.current); err != nil {
		return err
	}
	for i, c := range r.current.cells {
		column := &r.columns.list[i]
		v, err := r.converter.convert(c, column.Type)
		if doubt, ok := errors.AsType[*doubt](err); ok && r.lookAhead(doubt.habit) {
			v, err = r.converter.convert(c, column.Type)
		}
		if err != nil {
			return place(err, c.line, column.Name)
		}
		row[i] = v
	}
	return nil
}

// Line returns the line on which the last row begins, from 1.
func (r *Reader) Line() int { return r.current.line }

// Given reports whether the last row had a column, even as NULL. One that it lacked was read as NULL.
func (r *Reader) Given(column int) bool { return r.current.cells[column].form != absent }

// Skipped returns the names so far that are no column's, and that AllowExtra has let pass.
func (r *Reader) Skipped() []string { return r.columns.extra }

// lookAhead parses records until one of them settles a habit, and reports whether one did. Their errors come again
// in their turn.
func (r *Reader) lookAhead(h *habit) bool {
	for i, held := 0, 0; h.way == 0 && held < lookAheadBytes; i++ {
		if i == len(r.ahead) {
			next := record{cells: make([]cell, len(r.columns.list))}
			if r.parse(&next) != nil {
				break
			}
			r.ahead = append(r.ahead, next)
		}
		for column, c := range r.ahead[i].cells {
			_, _ = r.converter.convert(c, r.columns.list[column].Type)
			held += cellBytes + len(c.text)
		}
	}
	return h.way != 0
}

// cellBytes is the size of a cell without its text.
const cellBytes = 32

func (r *Reader) parse(into *record) error {
	if r.parser == nil {
		r.parser = r.newParser()
	}
	if r.err == nil {
		clear(into.cells)
		r.source.startRecord()
		if r.err = r.parser.next(into); errors.Is(r.err, io.EOF) {
			r.err = cmp.Or(r.columns.checkEnd(), io.EOF)
		}
	}
	return r.err
}

func (r *Reader) newParser() parser {
	text := bufio.NewReaderSize(r.source, chunkBytes)
	switch cmp.Or(r.columns.options.Format, formatOf(text)) {
	case JSON:
		return newJSONParser(text, r.columns)
	case XML:
		return newXMLParser(text, r.source, r.columns)
	}
	return &csvParser{text: text, columns: r.columns, converter: &r.converter}
}

func formatOf(text *bufio.Reader) Format {
	switch firstCharacter(text) {
	case '{', '[':
		return JSON
	case '<':
		return XML
	}
	return CSV
}

// firstCharacter returns the first byte that is not blank, or 0. It takes nothing from the text.
func firstCharacter(text *bufio.Reader) byte {
	for n := 1; ; n++ {
		start, err := text.Peek(n)
		if err != nil {
			return 0
		} else if len(bytes.TrimSpace(start[n-1:])) > 0 {
			return start[n-1]
		}
	}
}

func malformed(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}
