package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Each example's command is run as its README gives it.
func TestExamplesPrintWhatTheySay(t *testing.T) {
	scripts, err := filepath.Glob("../../examples/*/rules.sql")
	if must(t, err); len(scripts) == 0 {
		t.Fatal("there are no examples")
	}
	for _, script := range scripts {
		dir, err := filepath.Abs(filepath.Dir(script))
		must(t, err)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			text, err := os.ReadFile(filepath.Join(dir, "README.md"))
			must(t, err)
			want, err := os.ReadFile(filepath.Join(dir, "expected.jsonl"))
			must(t, err)
			args := strings.Fields(regexp.MustCompile(`(?m)^    heddle (.*)$`).FindStringSubmatch(string(text))[1])
			for i, arg := range args {
				args[i] = regexp.MustCompile(`\w+\.\w+$`).ReplaceAllStringFunc(arg, func(name string) string {
					return filepath.Join(dir, name)
				})
			}
			start(t, "", args...).prints(string(want))
		})
	}
}

func TestRunTakesOptionsForWhatIsInDoubt(t *testing.T) {
	rules := file(t, "CREATE STREAM s (at timestamptz, n numeric); CREATE STREAM seen AS SELECT n FROM s;")
	const events = "at;n\n01/02/2026 10:00;1.234\n"
	run := func(flags ...string) *process {
		return start(t, events, append([]string{"run", rules, "-i", "s=-"}, flags...)...)
	}
	run().fails(`stdin:2: column "at": "01/02/2026 10:00" may have the day first or the month first`)
	run("--dates=day-first").fails("--decimal comma")
	run("--dates=day-first", "--decimal=comma").
		prints(`{"time":"2026-02-01T10:00:00+00:00","rule":"seen","op":"insert","row":{"n":1234}}` + "\n")
	start(t, "", "run", rules, "-i", "s").fails("must be the name of a stream or table, then =")
}
