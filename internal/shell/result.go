package shell

import (
	"bufio"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/terminal"
)

// pageRows is how many rows are aligned together, and so bounds the memory that a large result takes.
const pageRows = 1000

// result prints the rows of one statement as a table.
type result struct {
	out     *bufio.Writer
	table   *terminal.Table
	endless bool // it is a subscription's, so rows cannot wait for a page to fill
	headed  bool
	page    [][]string
	count   int
}

func newResult(out *bufio.Writer, fields []pgproto3.FieldDescription) *result {
	columns := make([]terminal.Column, len(fields))
	for i, field := range fields {
		columns[i] = remote.Column(string(field.Name), field.DataTypeOID)
	}
	endless := len(columns) >= 2 && columns[0].Name == "_pos" && columns[1].Name == "_op"
	return &result{out: out, table: terminal.NewTable(columns), endless: endless}
}

// add takes a row. idle says that no other has arrived yet.
func (r *result) add(row [][]byte, idle bool) error {
	r.page = append(r.page, remote.Cells(row))
	r.count++
	if len(r.page) < pageRows && (!r.endless || !idle) {
		return nil
	}
	r.print()
	return r.out.Flush()
}

func (r *result) print() {
	heading, lines := r.table.Format(r.page)
	if !r.headed {
		lines, r.headed = append(heading, lines...), true
	}
	for _, line := range lines {
		fmt.Fprintln(r.out, line)
	}
	r.page = r.page[:0]
}

func (r *result) finish() {
	r.print()
	fmt.Fprintf(r.out, "(%s)\n", english.Plural(r.count, "row", ""))
}
