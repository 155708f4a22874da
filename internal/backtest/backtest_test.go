package backtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// trial is a replay and what it is to print.
type trial struct {
	script string
	files  []string // each is NAME=FILE, a line break, and the content
	config Config

	matches string // each as minute:second, rule, op and row
	summary string // lines that it has, but for their padding
	failure string
}

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (c trial) run(t *testing.T) {
	t.Chdir(t.TempDir())
	var matches, summary strings.Builder
	c.config.Script, c.config.Matches, c.config.Status = "rules.sql", &matches, &summary
	write(t, c.config.Script, c.script)
	for _, file := range c.files {
		flag, content, _ := strings.Cut(file, "\n")
		name, path, _ := strings.Cut(flag, "=")
		write(t, path, content)
		c.config.Inputs = append(c.config.Inputs, Setting{name, path})
	}
	failure := ""
	if err := Run(t.Context(), c.config); err != nil {
		failure = err.Error() + script.Advice(sqlerr.From(err))
	}
	if !strings.Contains(failure, c.failure) || c.failure == "" && failure != "" {
		t.Errorf("the failure is %q, want %q", failure, c.failure)
	}
	if got, want := brief(t, matches.String()), squeeze(c.matches); got != want {
		t.Errorf("the matches are\n%swant\n%s", got, want)
	}
	for line := range strings.Lines(squeeze(c.summary)) {
		if !strings.Contains(squeeze(summary.String()), line) {
			t.Errorf("the summary lacks %q:\n%s", line, &summary)
		}
	}
}

func brief(t *testing.T, output string) (text string) {
	for line := range strings.Lines(output) {
		var m struct {
			Time, Rule, Op string
			Row            json.RawMessage
		}
		if err := json.Unmarshal([]byte(line), &m); err != nil {
			t.Fatal(err)
		}
		text += fmt.Sprintf("%s %s %s %s\n", m.Time[len("2026-03-02T10:"):][:len("00:00")], m.Rule, m.Op, m.Row)
	}
	return text
}

func squeeze(text string) (lines string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		lines += strings.Join(strings.Fields(line), " ") + "\n"
	}
	return lines
}

// events returns a file for stream s, whose column n counts its events from 1.
func events(times ...string) []string {
	file := "s=s.csv\nat,n\n"
	for i, at := range times {
		file += fmt.Sprintf("2026-03-02 10:%s,%d\n", at, i+1)
	}
	return []string{file}
}

const (
	stream  = "CREATE STREAM s (at timestamptz, n int);\n"
	timed   = "CREATE STREAM s (at timestamptz, n int) WITH (time = at, lateness = '10 s');\n"
	seen    = "CREATE STREAM seen AS SELECT n FROM s;\n"
	silence = "CREATE STREAM silent AS SELECT a.n FROM PATTERN [every a=s -> (timer:interval(30 sec) and not s)];\n"
)

func TestReplay(t *testing.T) {
	for name, c := range map[string]trial{
		"a file is put in order": {
			script: stream + seen, files: events("00:05", "00:01", "00:05"),
			matches: `00:01 seen insert {"n":2}
				00:05 seen insert {"n":1}
				00:05 seen insert {"n":3}`,
			summary: "put in order 1 (s 1)",
		},
		"columns of one name have keys of their own": {
			script: stream + "SELECT n, n + 1 AS n, 7 AS n_2, -n AS n FROM s;", files: events("00:01"),
			matches: `00:01 rules.sql:2 insert {"n":1,"n_3":2,"n_2":7,"n_4":-1}`,
		},
		"files are merged, and the first named wins a tie": {
			script: stream + seen,
			files:  append(events("00:01", "00:03"), "s=t.jsonl\n"+`{"at":"2026-03-02T11:00:01+01:00","n":7}`),
			matches: `00:01 seen insert {"n":1}
				00:01 seen insert {"n":7}
				00:03 seen insert {"n":2}`,
		},
		"a timer fires at its own time, and none after the last event": {
			script: stream + silence, files: events("00:00", "00:10", "05:00"),
			matches: `00:40 silent insert {"n":2}`,
			summary: "pending 1 (silent 1)\nthe next deadline is 2026-03-02 10:05:30+00; --until runs the clock on",
		},
		"until a period after the last event": {
			script: stream + silence, files: events("00:00"), config: Config{Until: "30s"},
			matches: `00:30 silent insert {"n":1}`,
		},
		"until a time": {
			script: stream + seen, files: events("00:00", "01:00", "01:01"), config: Config{Until: "2026-03-02 10:01"},
			matches: `00:00 seen insert {"n":1}
				01:00 seen insert {"n":2}`,
		},
		"rules start at the first event": {
			script: stream + "SELECT 1 AS one FROM PATTERN [timer:interval(1 min)];", files: events("07:00", "09:00"),
			matches: `08:00 rules.sql:2 insert {"one":1}`,
		},
		"a relation gives its changes": {
			script: stream + "SELECT n / 10 AS tens, count(*) FROM s#time(5 sec) GROUP BY 1;",
			files:  events("00:00", "00:01"), config: Config{Until: "1m"},
			matches: `00:00 rules.sql:2 insert {"tens":0,"count":1}
				00:01 rules.sql:2 update {"tens":0,"count":2}
				00:05 rules.sql:2 update {"tens":0,"count":1}
				00:06 rules.sql:2 delete {"tens":0,"count":1}`,
		},
		"event time orders, counts the late, and catches up at the end": {
			script: timed + seen + silence, files: events("00:05", "00:01", "00:20", "00:02"),
			matches: `00:20 seen insert {"n":2}
				00:20 seen insert {"n":1}
				00:30 seen insert {"n":3}`,
			summary: "late 1 (s 1)\npending 1 (silent 1)",
		},
		"event time reaches the end that is asked for": {
			script: strings.Replace(timed, "at, late", "at, idle = '0', late", 1) + silence,
			files:  events("00:00"), config: Config{Until: "30s"},
			matches: `00:40 silent insert {"n":1}`,
		},
		"a row expires at its own time": {
			script: stream + "CREATE TABLE t (at timestamptz) WITH (ttl = '1 min', ttl_column = at);\nSELECT count(*) FROM t;",
			files:  append(events("00:00", "09:00"), "t=t.csv\nat\n2026-03-02 10:00:30"),
			matches: `00:00 rules.sql:3 insert {"count":0}
				00:00 rules.sql:3 update {"count":1}
				01:30 rules.sql:3 update {"count":0}`,
		},
		"a time that only the file has, and defaults": {
			script: "CREATE STREAM s (n int DEFAULT 9);" + seen, config: Config{Times: []Setting{{"S", "sent"}}},
			files:   []string{"s=s.jsonl\n" + `{"sent":1772445607}`},
			matches: `00:07 seen insert {"n":9}`,
		},
		"columns that are not declared are skipped, and named": {
			script: stream + seen, files: []string{"s=s.csv\nat,Note,n\n2026-03-02 10:00,x,1"},
			matches: `00:00 seen insert {"n":1}`, summary: "not declared s.csv: Note",
		},
		"only some rules": {
			script: stream + seen + silence, files: events("00:00", "01:00"), config: Config{Only: []string{"Silent"}},
			matches: `00:30 silent insert {"n":1}`, summary: "matches 3 (seen 2, silent 1)",
		},
		"an event that a rule fails on is counted": {
			script: stream + "CREATE STREAM q AS SELECT 6 / (n - 1) AS x FROM s;", files: events("00:00", "00:01"),
			matches: `00:01 q insert {"x":6}`, summary: "rule errors 1 (q 1)\nq: division by zero",
		},
		"a script as Windows saves it": {
			script: "\ufeff" + strings.ReplaceAll(stream+"-- all\n"+seen, "\n", "\r\n"), files: events("00:00"),
			matches: `00:00 seen insert {"n":1}`,
		},
	} {
		t.Run(name, c.run)
	}
}

func TestFailuresSayWhereAndWhy(t *testing.T) {
	for name, c := range map[string]trial{
		"script": {script: stream + "SELECT m FROM s;", failure: `rules.sql:2: column "m" does not exist`},
		"value": {
			script: stream + seen, files: []string{"s=s.csv\nat,n\n\n2026-03-02,x"},
			failure: `s.csv:3: column "n": invalid input syntax for type integer: "x"`,
		},
		"no time":     {script: stream, files: []string{"s=s.csv\nat,n\n,1"}, failure: `s.csv:2: column "at": the event has no time`},
		"which time":  {script: "CREATE STREAM s (a timestamp, b timestamp)", files: events(), failure: "--time s=COLUMN"},
		"constraint":  {script: "CREATE TABLE t (n int PRIMARY KEY)", files: []string{"t=t.csv\nn\n1\n1"}, failure: "t.csv:3: duplicate key"},
		"no stream":   {script: "SELECT 1", files: events(), failure: `--input s: relation "s" does not exist`},
		"derived":     {script: stream + seen, files: []string{"seen=s.csv\nn"}, failure: `"seen" takes no input`},
		"no rule":     {script: stream + seen, config: Config{Only: []string{"sen"}}, failure: `the script has no rule "sen"`},
		"bare number": {script: stream, config: Config{Until: "15"}, failure: "neither a time nor a period"},
		"seconds": {
			script: "CREATE STREAM s (at bigint) WITH (time = at)", files: []string{"s=s.csv\nat\n1772445607"},
			failure: `s.csv:2: column "at": 1772445607 seems not to be milliseconds`,
		},
		"a rule that fails to the end": {
			script: stream + "SELECT 1 / (n - 1) FROM s#lastevent;", files: events("00:00"),
			failure: "rules.sql:2 is failing, so matches may be missing: division by zero",
		},
	} {
		t.Run(name, c.run)
	}
}

// replayPadded replays events of a kilobyte, a second apart, and then a last line.
func replayPadded(ctx context.Context, t *testing.T, count int, last string, matches io.Writer) error {
	t.Chdir(t.TempDir())
	write(t, "rules.sql", `CREATE STREAM s (at timestamptz, pad text);
		CREATE SUBSCRIPTION every AS SELECT pad FROM s;
		SELECT count(pad) FROM s#time(1 min);`)
	source, sink := io.Pipe()
	defer source.Close()
	go func() {
		_, err := io.WriteString(sink, "at,pad\n")
		for i := 0; i < count && err == nil; i++ {
			_, err = fmt.Fprintf(sink, "%d,%01000d\n", 1772445600+i, i)
		}
		_, err = io.WriteString(sink, last)
		sink.CloseWithError(err)
	}()
	return Run(ctx, Config{Script: "rules.sql", Inputs: []Setting{{"s", "-"}}, Stdin: source, Matches: matches, Status: io.Discard})
}

type writerFunc func(p []byte)

func (f writerFunc) Write(p []byte) (int, error) { f(p); return len(p), nil }

func TestMemoryDoesNotGrowWithTheFile(t *testing.T) {
	const count = 5 * sortBytes / 1000
	var heaps []int64
	written := 0
	err := replayPadded(t.Context(), t, count, "", writerFunc(func(p []byte) {
		if written += len(p); written > len(heaps)*sortBytes {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			heaps = append(heaps, int64(stats.HeapAlloc))
		}
	}))
	if err != nil || len(heaps) < 5 || heaps[3]-heaps[1] > sortBytes/2 {
		t.Errorf("the heap went %v; error %v", heaps, err)
	}
}

func TestAnEventTooFarOutOfOrderIsRefused(t *testing.T) {
	const count = sortBytes / 1000
	err := replayPadded(t.Context(), t, count, "1772445600,x", io.Discard)
	if want := fmt.Sprintf("stdin:%d: the event is too far out of order", count+2); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAnInterruptEndsTheReplay(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if err := replayPadded(ctx, t, 1<<30, "", writerFunc(func([]byte) { interrupt() })); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
