package copydata

import (
	"io"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Writer writes the rows of COPY TO. Drivers expect a message for each row, so each row is one write.
type Writer struct {
	output     io.Writer
	options    Options
	columns    []Column
	zone       *time.Location
	forceQuote []bool

	buffer []byte // between writes it holds only a binary header, which goes out with whatever follows it
	text   []byte
}

// NewWriter returns a writer of rows that have the given columns. It writes the header line, if there is to be one.
func NewWriter(output io.Writer, o Options, columns []Column, zone *time.Location) (*Writer, error) {
	if o.matchHeader || o.forceNull.option != "" || o.forceNotNull.option != "" {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported,
			"HEADER MATCH, FORCE_NULL and FORCE_NOT_NULL are only available using COPY FROM")
	}
	forceQuote, err := o.forceQuote.members(columns)
	if err != nil {
		return nil, err
	}
	w := &Writer{output: output, options: o, columns: columns, zone: zone, forceQuote: forceQuote}
	switch {
	case o.Binary():
		w.buffer = []byte(binaryHeader)
	case o.header:
		for i, column := range columns {
			w.delimit(i)
			w.addField([]byte(column.Name), false)
		}
		return w, w.send(append(w.buffer, '\n'))
	}
	return w, nil
}

// Write writes a row, which has a value for each column.
func (w *Writer) Write(row []value.Value) error {
	if w.options.Binary() {
		return w.send(w.appendBinaryRow(w.buffer, row))
	}
	for i, v := range row {
		w.delimit(i)
		if v.IsNull() {
			w.buffer = append(w.buffer, w.options.null...)
			continue
		}
		w.text = value.AppendText(w.text[:0], v, w.columns[i].Type, w.zone)
		w.addField(w.text, w.forceQuote[i])
	}
	return w.send(append(w.buffer, '\n'))
}

// Close ends the data. It does not close the output.
func (w *Writer) Close() error {
	if !w.options.Binary() {
		return nil
	}
	return w.send(append(w.buffer, binaryTrailer...))
}

func (w *Writer) delimit(column int) {
	if column > 0 {
		w.buffer = append(w.buffer, w.options.delimiter)
	}
}

func (w *Writer) addField(text []byte, forceQuote bool) {
	if w.options.csv() {
		w.buffer = w.appendCSV(w.buffer, text, forceQuote)
	} else {
		w.buffer = w.appendText(w.buffer, text)
	}
}

func (w *Writer) send(data []byte) error {
	w.buffer = data[:0]
	_, err := w.output.Write(data)
	return err
}
