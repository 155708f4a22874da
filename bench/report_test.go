package bench

import (
	"flag"
	"fmt"
	"html"
	"log"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	write = flag.Bool("write", false, "put the comparisons that are run into the table and the chart of docs/performance.md")
	alone = flag.Bool("alone", false, "leave the peers out, as for a profile")
)

const pagePath, chartPath = "../docs/performance.md", "../docs/performance.svg"

// comparison is a row of the table.
type comparison struct {
	work, peer  string
	unit        string
	own, theirs float64
	lessIsMore  bool    // as of a delay
	target      float64 // for the lead, or 0
}

// lead is how many times better Heddle is.
func (c comparison) lead() float64 {
	if c.lessIsMore {
		return c.theirs / c.own
	}
	return c.own / c.theirs
}

var measured []comparison

func report(b *testing.B, c comparison) {
	b.ReportMetric(c.own, "heddle")
	b.ReportMetric(c.theirs, "peer")
	b.ReportMetric(c.lead(), "lead")
	measured = append(measured, c)
}

func TestMain(m *testing.M) {
	if m.Run() == 0 && *write {
		if err := publish(); err != nil {
			log.Fatal(err)
		}
	}
}

// The table is the only record of the figures, so the rows that were not measured this time are read back from it.
var comparisonTable = regexp.MustCompile(`(?m)^(\| work \| peer \|.*\n.*\n)((?:\|.*\n)*)`)

// The columns of the table that the chart shows.
const workColumn, peerColumn, leadColumn, targetColumn = 0, 1, 5, 6

func publish() error {
	page, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	at := comparisonTable.FindSubmatchIndex(page)
	if at == nil {
		return fmt.Errorf("%s has no table of comparisons", pagePath)
	}
	var rows [][]string
	for line := range strings.Lines(string(page[at[4]:at[5]])) {
		rows = append(rows, strings.Split(line[len("| "):len(line)-len(" |\n")], " | "))
	}
	for _, c := range measured {
		if i := slices.IndexFunc(rows, func(row []string) bool { return row[workColumn] == c.work }); i >= 0 {
			rows[i] = c.cells()
		} else {
			rows = append(rows, c.cells())
		}
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[peerColumn], b[peerColumn]) })
	var table []byte
	for _, row := range rows {
		table = fmt.Appendf(table, "| %s |\n", strings.Join(row, " | "))
	}
	if err := os.WriteFile(chartPath, chart(rows), 0o644); err != nil {
		return err
	}
	return os.WriteFile(pagePath, slices.Replace(page, at[4], at[5], table...), 0o644)
}

func (c comparison) cells() []string {
	target := "none"
	if c.target != 0 {
		target = figure(c.target)
	}
	if c.lead() < c.target {
		target += ", missed"
	}
	return []string{c.work, c.peer, c.unit, figure(c.own), figure(c.theirs), figure(c.lead()), target}
}

// figure writes a number to three digits, with its thousands apart.
func figure(n float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'e', 2, 64), 64)
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for i := len(text) - 3; i > 0 && rounded >= 1000; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// chart draws each lead as a bar from "level", on a scale of logarithms, with a tick at its target.
func chart(rows [][]string) []byte {
	const width, level, decade, pitch, top = 1000, 600.0, 85.0, 20, 34
	place := func(cell string) float64 {
		n, _ := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSuffix(cell, ", missed"), ",", ""), 64)
		return level + decade*math.Log10(n)
	}
	height := top + pitch*len(rows) + 8
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="8" y="18" font-weight="bold">How many times better Heddle is. A tick marks the target.</text>
`, width, height)
	for _, mark := range []string{"0.1", "1", "10", "100", "1,000", "10,000"} {
		svg = fmt.Appendf(svg, `<path d="M%.0f 24V%d" stroke="#ddd"/><text x="%.0[1]f" y="18" text-anchor="middle">%[3]s</text>`+"\n", place(mark), height, mark)
	}
	for i, row := range rows {
		y, end, color, label := top+pitch*i, place(row[leadColumn]), "#2a7ab0", 0.0
		if strings.HasSuffix(row[targetColumn], "missed") {
			color = "#d9822b"
		}
		svg = fmt.Appendf(svg, `<text x="8" y="%d">%s: %s</text><rect x="%.1f" y="%d" width="%.1f" height="14" fill="%s"/>`,
			y+11, html.EscapeString(row[peerColumn]), html.EscapeString(strings.ReplaceAll(row[workColumn], "`", "")),
			min(level, end), y, math.Abs(end-level), color)
		if row[targetColumn] != "none" {
			label = place(row[targetColumn])
			svg = fmt.Appendf(svg, `<path d="M%.1f %dv18" stroke="#000"/>`, label, y-2)
		}
		svg = fmt.Appendf(svg, `<text x="%.1f" y="%d">%s</text>`+"\n", max(level, end, label)+5, y+11, row[leadColumn])
	}
	return append(svg, "</svg>\n"...)
}
