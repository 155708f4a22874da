package watch

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/value"
)

// jsonLines writes a line for each change, and flushes at the end of each commit.
type jsonLines struct {
	out    *bufio.Writer
	fields []pgconn.FieldDescription
	keys   []string
	old    []byte // the first half of an update
}

func newJSONLines(out io.Writer, fields []pgconn.FieldDescription) *jsonLines {
	keys := Keys(fields, func(field pgconn.FieldDescription) string { return field.Name })
	return &jsonLines{out: bufio.NewWriter(out), fields: fields, keys: keys}
}

// Keys returns the names of some columns, as the keys of an object. One that repeats another gains _2, _3 and so on.
func Keys[Column any](columns []Column, name func(Column) string) []string {
	keys, first := make([]string, len(columns)), map[string]int{}
	for i, column := range slices.Backward(columns) {
		keys[i], first[name(column)] = name(column), i
	}
	for i, repeated := range keys {
		for n := 2; first[keys[i]] != i; n++ {
			key := repeated + "_" + strconv.Itoa(n)
			if _, taken := first[key]; !taken {
				keys[i], first[key] = key, i
			}
		}
	}
	return keys
}

func (j *jsonLines) show(position, op string, columns [][]byte) error {
	switch op {
	case opCommit:
		return j.out.Flush()
	case opBefore:
		j.old = j.appendRow(j.old[:0], columns)
		return nil
	}
	line := value.AppendJSONString(append(j.out.AvailableBuffer(), `{"pos":`...), position)
	line = value.AppendJSONString(append(line, `,"op":`...), op)
	if op == opUpdate {
		line = append(append(line, `,"old":`...), j.old...)
	}
	if op != opReset {
		line = j.appendRow(append(line, `,"row":`...), columns)
	}
	_, err := j.out.Write(append(line, "}\n"...))
	return err
}

func (j *jsonLines) close() error { return j.out.Flush() }

func (j *jsonLines) appendRow(line []byte, columns [][]byte) []byte {
	line = append(line, '{')
	for i, field := range j.fields {
		if i > 0 {
			line = append(line, ',')
		}
		line = append(value.AppendJSONString(line, j.keys[i]), ':')
		if columns[i] == nil {
			line = append(line, "null"...)
		} else {
			line = AppendJSON(line, string(columns[i]), remote.Type(field.DataTypeOID))
		}
	}
	return append(line, '}')
}

// AppendJSON appends the JSON for the text of a value. What JSON has no form for, such as NaN, is a string.
func AppendJSON(line []byte, text string, t value.Type) []byte {
	switch {
	case t.Array:
		if texts, err := value.ParseText(text, value.Text.Type().ArrayOf(), time.UTC); err == nil {
			return appendArray(line, texts.List(), t.Element())
		}
	case t.Base == value.Bool:
		return strconv.AppendBool(line, text == "t")
	case t.Base == value.Geopoint:
		if point, err := value.ParseText(text, t, time.UTC); err == nil {
			return value.AppendPointJSON(line, point)
		}
	case t.Base == value.JSON || t.Base == value.JSONB || remote.IsNumber(t):
		if compact := bytes.NewBuffer(line); json.Compact(compact, []byte(text)) == nil {
			return compact.Bytes()
		}
	}
	return value.AppendJSONString(line, text)
}

func appendArray(line []byte, texts value.Row, element value.Type) []byte {
	line = append(line, '[')
	for i := range texts.Len() {
		if i > 0 {
			line = append(line, ',')
		}
		if text := texts.Get(i); text.IsNull() {
			line = append(line, "null"...)
		} else {
			line = AppendJSON(line, text.Str(), element)
		}
	}
	return append(line, ']')
}
