package transcript

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	update   = flag.Bool("update", false, "rewrite the answers")
	postgres = flag.String("postgres", "", "run testdata/sql on the PostgreSQL at this URL instead")
)

// answer is what a statement gave, as text.
type answer struct {
	notices []string
	columns []string
	rows    [][]string
	tag     string
	code    string // of an error
	message string
}

// database is a place to run one script.
type database interface {
	run(connection, statement string) answer
	disconnect(connection string)
	restart()
}

func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatal("no transcripts", err)
	}
	for _, path := range paths {
		portable := filepath.Base(filepath.Dir(path)) == "sql"
		ways := map[string]func(*testing.T, bool) database{
			"session": openSession, "wire": openWire, "follower": openFollower, "overflow": openOverflowing,
		}
		if portable {
			ways["partitioned"] = spread(filepath.Base(path), openSession)
			ways["partitioned follower"] = spread(filepath.Base(path), openFollower)
		}
		switch {
		case *postgres != "" && portable:
			ways = map[string]func(*testing.T, bool) database{"postgres": openPostgres}
		case *postgres != "", *update && portable:
			continue
		case *update:
			ways = map[string]func(*testing.T, bool) database{"session": openSession}
		}
		for way, open := range ways {
			t.Run(strings.TrimSuffix(strings.TrimPrefix(path, "testdata/"), ".txt")+"/"+way, func(t *testing.T) {
				t.Parallel()
				if check := func(t *testing.T) { checkTranscript(t, path, portable, open) }; strings.HasSuffix(way, "follower") {
					simulate(t, check)
				} else {
					check(t)
				}
			})
		}
	}
}

var prompt = regexp.MustCompile(`^(\w?)> (?s:(.*))$`)

func checkTranscript(t *testing.T, path string, portable bool, open func(*testing.T, bool) database) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	db := open(t, slices.Contains(lines, "!restart"))
	var out []string
	position := ""
	for i := 0; i < len(lines); {
		start := i
		for i++; i < len(lines) && strings.HasPrefix(lines[i], "  ") && prompt.MatchString(lines[start]); {
			i++
		}
		out = append(out, lines[start:i]...)
		statement := prompt.FindStringSubmatch(strings.Join(lines[start:i], "\n"))
		if lines[start] == "!restart" {
			db.restart()
		} else if connection, ok := strings.CutPrefix(lines[start], "!disconnect "); ok {
			db.disconnect(connection)
		}
		if statement == nil {
			continue
		}
		from := i
		for i < len(lines) && isAnswer(lines[i]) {
			i++
		}
		a := db.run(statement[1], strings.ReplaceAll(statement[2], ":pos", "'"+position+"'"))
		got := a.lines(statement[2], portable, &position)
		if out = append(out, got...); !*update && !slices.Equal(got, lines[from:i]) {
			t.Errorf("%s:%d: %s\ngot\n%s\n%s\nwant\n%s", path, start+1, statement[2],
				strings.Join(got, "\n"), a.message, strings.Join(lines[from:i], "\n"))
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(out, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func isAnswer(line string) bool {
	return line != "" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "!") && !prompt.MatchString(line)
}

var promisesOrder = regexp.MustCompile(`(?is)^(fetch|explain)|order by([^()]|\([^()]*\))*$`)

func (a answer) lines(statement string, portable bool, position *string) (lines []string) {
	if !portable {
		lines = a.notices
	}
	if a.code != "" && portable {
		return []string{"ERROR " + a.code}
	} else if a.code != "" {
		return append(lines, "ERROR "+a.code+" "+a.message)
	}
	var rows []string
	for _, row := range a.rows {
		if len(row) > 1 && a.columns[0] == "_pos" {
			if row[1] == "commit" {
				*position = row[0]
			}
			row[0] = "_"
		}
		rows = append(rows, "| "+strings.ReplaceAll(strings.Join(row, " | "), "\n", `\n`)+" |")
	}
	if !promisesOrder.MatchString(statement) {
		slices.Sort(rows)
	}
	if lines = append(lines, rows...); len(rows) == 0 || !strings.HasPrefix(a.tag, "SELECT") && !strings.HasPrefix(a.tag, "FETCH") {
		lines = append(lines, a.tag)
	}
	return lines
}

func withHint(message, hint string) string {
	if hint == "" {
		return message
	}
	return message + " (" + hint + ")"
}
