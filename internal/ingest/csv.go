package ingest

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// csvParser reads a header and the rows below it. Rows with nothing in them are skipped.
type csvParser struct {
	text      *bufio.Reader
	columns   *columns
	converter *converter

	rows    *csv.Reader
	skipped int   // lines before those that rows has
	line    int   // on which the last row begins
	places  []int // for each field of the header, up to the last with a name

	// The text itself, which alone shows what was in quotes.
	unread    bytes.Buffer
	raw       []byte // of the last row, and the empty lines before it
	rawOffset int64  // of its end
	rawLines  int    // before it
}

// unnamed is the place of a field that has no name in the header.
const unnamed = -2

func (p *csvParser) next(into *record) error {
	if p.rows == nil {
		if err := p.readHeader(); err != nil {
			return err
		}
	}
	fields, err := p.readRow()
	if err != nil {
		return err
	}
	into.line = p.line
	if len(fields) < len(p.places) || !allBlank(fields[len(p.places):]) {
		return place(malformed("the row has %d fields, but the header names %d", len(fields), len(p.places)).
			WithHint("Each column needs a field, and a value with %q in it needs quotes.", p.rows.Comma), p.line, "")
	}
	for i, column := range p.places {
		if column >= 0 {
			line, _ := p.rows.FieldPos(i)
			into.cells[column] = cell{written, p.trim(fields[i], i), p.skipped + line}
		} else if column == unnamed && !blank(fields[i]) && !p.columns.options.AllowExtra {
			return place(needs(OptionAllowExtra, malformed("field %d has a value, but no name in the header", i+1)), p.line, "")
		}
	}
	return nil
}

// trim drops the blanks around a field of the last row, unless they are in quotes.
func (p *csvParser) trim(field string, i int) string {
	trimmed := strings.TrimSpace(field)
	if len(trimmed) == len(field) {
		return field
	}
	line, column := p.rows.FieldPos(i)
	if bytes.SplitN(p.raw, []byte("\n"), line-p.rawLines+1)[line-p.rawLines-1][column-1] == '"' {
		return field
	}
	return trimmed
}

func (p *csvParser) readRow() ([]string, error) {
	for {
		p.rawLines += bytes.Count(p.raw, []byte("\n"))
		fields, err := p.rows.Read()
		p.raw, p.rawOffset = p.unread.Next(int(p.rows.InputOffset()-p.rawOffset)), p.rows.InputOffset()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, place(malformed("field %d has a stray or unclosed quote", len(fields)+1).
				WithHint(`A value with a quote in it is put in quotes, and its own are doubled: "5"" disk".`),
				p.skipped+bad.StartLine, "")
		}
		if len(fields) > 0 {
			line, _ := p.rows.FieldPos(0)
			p.line = p.skipped + line
		} else {
			p.line++
		}
		if err != nil || !allBlank(fields) {
			return fields, place(err, p.line, "")
		}
	}
}

func (p *csvParser) readHeader() error {
	if err := p.open(); err != nil {
		return err
	}
	names, err := p.readRow()
	if errors.Is(err, io.EOF) {
		return place(errNoHeader, 1, "")
	} else if err != nil {
		return err
	}
	for blank(names[len(names)-1]) {
		names = names[:len(names)-1]
	}
	if err := p.match(names); err != nil {
		return place(err, p.line, "")
	}
	p.columns.begin(p.line)
	return p.columns.checkEnd()
}

var errNoHeader = malformed("the input is empty: it has not even a header")

func (p *csvParser) match(names []string) error {
	line := strings.Join(names, string(p.rows.Comma))
	if err := value.CheckText(line); err != nil {
		return sqlerr.From(err).WithHint(saveAsUnicode)
	}
	if p.columns.named(names) == 0 {
		return malformed("the first row must be a header, but names no column: %q", line).
			WithDetail("%s", sqlerr.From(p.columns.unknown("")).Detail).
			WithHint("Add a header, or correct its names. Fields are separated by commas, semicolons or tabs.")
	}
	for _, name := range names {
		column, err := unnamed, error(nil)
		if !blank(name) {
			column, err = p.columns.find(name)
		}
		if err != nil {
			return err
		} else if column >= 0 && slices.Contains(p.places, column) {
			return p.columns.repeated(column)
		}
		p.places = append(p.places, column)
	}
	return nil
}

var (
	separatorLine = regexp.MustCompile(`(?i)^"?sep=([^"\n])"?[,;\s]*$`) // as Excel has it
	quotedText    = regexp.MustCompile(`"[^"]*"`)
)

// maxTitleLines is how far down the header is looked for.
const maxTitleLines = 20

// open finds the header and its separator. It is the first line that names two columns, or the only one, so a title or
// notes may stand above it. Failing that it is the first that is not blank, for readHeader to find fault with.
func (p *csvParser) open() error {
	var lines []string
	var separator rune
	for err := error(nil); err == nil && len(lines) < maxTitleLines; {
		var line string
		if line, err = p.text.ReadString('\n'); err != nil && !errors.Is(err, io.EOF) {
			return place(err, p.skipped+len(lines)+1, "")
		}
		told := separatorLine.FindStringSubmatch(line)
		if told != nil && value.CheckText(line) == nil && len(lines) == 0 {
			separator, _ = utf8.DecodeRuneInString(told[1])
			line = ""
		}
		if blank(line) && len(lines) == 0 {
			p.skipped++
			continue
		}
		names, _ := newCSVReader(strings.NewReader(line), cmp.Or(separator, commonestSeparator(line))).Read()
		if p.columns.named(names) >= min(2, len(p.columns.list)) {
			p.skipped, lines = p.skipped+len(lines), []string{line}
			break
		}
		lines = append(lines, line)
	}
	head := strings.Join(lines, "")
	first, _, _ := strings.Cut(head, "\n")
	separator = cmp.Or(separator, commonestSeparator(first))
	p.rows = newCSVReader(io.TeeReader(io.MultiReader(strings.NewReader(head), p.text), &p.unread), separator)
	p.converter.pointInDoubt = separator == ';'
	return nil
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma, rows.FieldsPerRecord, rows.ReuseRecord = separator, -1, true
	rows.TrimLeadingSpace = !blank(string(separator)) // it would take a blank separator for padding
	return rows
}

func commonestSeparator(header string) rune {
	header = quotedText.ReplaceAllString(header, "")
	return slices.MaxFunc([]rune(",;\t"), func(a, b rune) int {
		return strings.Count(header, string(a)) - strings.Count(header, string(b))
	})
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func allBlank(fields []string) bool {
	return !slices.ContainsFunc(fields, func(field string) bool { return !blank(field) })
}
