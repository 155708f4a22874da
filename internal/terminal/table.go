package terminal

import "strings"

// maxColumnCells keeps one huge value from padding every other row to its size. A longer value overflows its column.
const maxColumnCells = 100

// Column is a column of a Table.
type Column struct {
	Name    string
	Numeric bool // aligned to the right
}

// Table aligns rows that come a few at a time. Its columns widen as needed and never narrow, so they seldom move.
type Table struct {
	columns []Column
	widths  []int
}

// NewTable returns a table with no rows.
func NewTable(columns []Column) *Table { return &Table{columns, make([]int, len(columns))} }

// Format returns the two lines of the heading, and a line for each row.
func (t *Table) Format(rows [][]string) (heading, lines []string) {
	names := make([]string, len(t.columns))
	for i, column := range t.columns {
		names[i] = column.Name
	}
	measured := make([][]cell, 0, 1+len(rows))
	for _, row := range append([][]string{names}, rows...) {
		measured = append(measured, t.measure(row))
	}
	for _, row := range measured {
		lines = append(lines, t.line(row))
	}
	dashes := make([]string, len(t.widths))
	for i, width := range t.widths {
		dashes[i] = strings.Repeat("-", width+2)
	}
	return []string{lines[0], strings.Join(dashes, "+")}, lines[1:]
}

type cell struct {
	text  string
	width int
}

func (t *Table) measure(row []string) []cell {
	cells := make([]cell, len(row))
	for i, text := range row {
		text = Escape(text)
		cells[i] = cell{text, Width(text)}
		t.widths[i] = max(t.widths[i], min(cells[i].width, maxColumnCells))
	}
	return cells
}

func (t *Table) line(cells []cell) string {
	padded := make([]string, len(cells))
	for i, c := range cells {
		padding := strings.Repeat(" ", max(t.widths[i]-c.width, 0))
		if padded[i] = c.text + padding; t.columns[i].Numeric {
			padded[i] = padding + c.text
		}
	}
	return strings.TrimRight(" "+strings.Join(padded, " | "), " ")
}
