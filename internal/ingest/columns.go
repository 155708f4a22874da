package ingest

import (
	"slices"
	"strings"
	"unicode"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxSpellings bounds the names that are remembered, for an input that makes up new ones as it goes.
	maxSpellings = 4096
	// maxNameBytes is several times the longest name of a column.
	maxNameBytes = 256
	// noColumn is the place of a field that is skipped.
	noColumn = -1
)

// columns matches the names in an input with the columns that are wanted.
type columns struct {
	list    []Column
	options Options

	spelled map[string]int // the places of names as they were written
	folded  map[string]int
	extra   []string // the names that were skipped

	seen      []bool
	firstLine int // of the header or the first record; 0 before it
}

func newColumns(list []Column, options Options) *columns {
	c := &columns{
		list: list, options: options, spelled: map[string]int{}, folded: map[string]int{}, seen: make([]bool, len(list)),
	}
	for i, column := range list {
		c.spelled[column.Name] = i
		if _, taken := c.folded[fold(column.Name)]; taken {
			i = noColumn // columns that differ so little must be named exactly
		}
		c.folded[fold(column.Name)] = i
	}
	return c
}

// fold drops what varies between the spellings of a name: Payment ID, payment_id and paymentId are the same.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-.", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// lookup returns the place of the column that a name means, or noColumn.
func (c *columns) lookup(name string) int {
	if i, ok := c.folded[fold(name)]; ok {
		return i
	}
	return noColumn
}

// holds reports whether a name is no column's, but the start of one's.
func (c *columns) holds(name string) bool {
	if _, known := c.spelled[name]; known || len(name) > maxNameBytes || c.lookup(name) != noColumn {
		return false
	}
	start := fold(name)
	return slices.ContainsFunc(c.list, func(column Column) bool { return strings.HasPrefix(fold(column.Name), start) })
}

// find is lookup for a field of the input, which must be a column unless others are allowed.
func (c *columns) find(name string) (int, error) {
	i, known := c.spelled[name]
	if !known {
		if err := value.CheckText(name); err != nil {
			return 0, sqlerr.From(err).WithHint(saveAsUnicode)
		}
		if i = c.lookup(name); i == noColumn && !c.options.AllowExtra {
			return 0, c.unknown(name)
		}
		if len(c.spelled) < maxSpellings && len(name) <= maxNameBytes {
			name = strings.Clone(name)
			if c.spelled[name] = i; i == noColumn {
				c.extra = append(c.extra, name)
			}
		}
	}
	if i != noColumn {
		c.seen[i] = true
	}
	return i, nil
}

const saveAsUnicode = "The text must be UTF-8, or UTF-16 with a byte-order mark."

func (c *columns) unknown(name string) error {
	names := make([]string, len(c.list))
	for i, column := range c.list {
		names[i] = column.Name
	}
	name = strings.TrimSpace(name)
	return needs(OptionAllowExtra, sqlerr.New(sqlerr.UndefinedColumn, "there is no column %q", name).
		WithDetail("The columns are %s.", strings.Join(names, ", ")).Suggest(name, names))
}

// set puts a named field into a record.
func (c *columns) set(into *record, name string, field cell) error {
	switch i, err := c.find(name); {
	case err != nil:
		return place(err, field.line, "")
	case i == noColumn:
	case into.cells[i].form != absent:
		return place(c.repeated(i), field.line, "")
	default:
		into.cells[i] = field
	}
	return nil
}

func (c *columns) repeated(i int) error {
	return sqlerr.New(sqlerr.DuplicateColumn, "column %q is given twice", c.list[i].Name)
}

// begin notes that a header or a record starts on a line.
func (c *columns) begin(line int) {
	if c.firstLine == 0 {
		c.firstLine = line
	}
}

// checkEnd reports a column that nothing has named, once no more names can come. Some records may lack a column, but
// if all do, its name is likely to be wrong.
func (c *columns) checkEnd() error {
	for i, column := range c.list {
		if !c.seen[i] && !column.Optional && !c.options.AllowMissing && c.firstLine > 0 {
			cause := sqlerr.New(sqlerr.UndefinedColumn, "column %q is missing", column.Name).Suggest(column.Name, c.extra)
			return place(needs(OptionAllowMissing, cause), c.firstLine, "")
		}
	}
	return nil
}

// named counts the names that are a column's.
func (c *columns) named(names []string) (n int) {
	for _, name := range names {
		if _, ok := c.folded[fold(name)]; ok {
			n++
		}
	}
	return n
}
