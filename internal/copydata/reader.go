package copydata

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// MaxRowBytes bounds a row as it is sent. A value of 64 MB fits, also in hexadecimal or with every byte escaped.
const MaxRowBytes = 256 << 20

// readBufferBytes is large enough that most lines are found in the buffer without being copied.
const readBufferBytes = 64 << 10

var errRowTooLong = sqlerr.New(sqlerr.ProgramLimitExceeded, "a row of COPY data is longer than %d MB", MaxRowBytes>>20)

func malformed(format string, args ...any) error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, format, args...)
}

// Reader reads the rows of COPY FROM.
type Reader struct {
	parser
	input  *bufio.Reader
	buffer []byte

	started   bool
	line      int
	lineBytes int // that have been read one by one

	current, ahead *batch // nil until it reads ahead
}

// NewReader returns a reader of rows that have the given columns. It reads nothing yet.
func NewReader(r io.Reader, o Options, columns []Column, zone *time.Location) (*Reader, error) {
	if o.forceQuote.option != "" {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "COPY force quote only available using COPY TO")
	}
	forceNotNull, err := o.forceNotNull.members(columns)
	if err != nil {
		return nil, err
	}
	forceNull, err := o.forceNull.members(columns)
	if err != nil {
		return nil, err
	}
	return &Reader{
		parser: parser{options: o, columns: columns, zone: zone, forceNotNull: forceNotNull, forceNull: forceNull},
		input:  bufio.NewReaderSize(r, readBufferBytes),
	}, nil
}

// Line returns the line on which the last row read ends, from 1. In the binary format it counts rows.
func (r *Reader) Line() int { return r.line }

// Read fills row, which has a place for each column. It returns io.EOF once the whole input has been read.
func (r *Reader) Read(row []value.Value) error {
	err := r.read(row)
	userError, ok := errors.AsType[*sqlerr.Error](err)
	if !ok {
		return err
	}
	placed := *userError
	placed.Where = fmt.Sprintf("COPY, line %d", max(r.line, 1))
	if r.column != "" {
		placed.Where += ", column " + r.column
	}
	return &placed
}

func (r *Reader) read(row []value.Value) error {
	start, next := r.startLines, r.readLineRow
	if r.options.Binary() {
		start, next = r.startBinary, r.readBinaryRow
	}
	if !r.started {
		r.started = true
		if err := start(); err != nil {
			return err
		}
	}
	r.column = ""
	return next(row)
}
