package link_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A script is steps, each with the lines that it is to give. A line that starts with two spaces goes on with the step.
//
//	site> SQL          runs it, as the user after any @ in the site's name
//	site? SQL          runs it until it gives the lines
//	!cut site          ends and refuses the links that lead there, until !mend site
//	!restart site
//	!skew site 1h      sets its clock wrong
//	!quiet             waits until all links are up and have sent everything
//
// $site is the URL of a site, and $site:user that for a user. Each script is run again with /*P*/ made to partition its table.
// POS stands for the _pos of a subscription.
var (
	stepPattern     = regexp.MustCompile(`(?m)^(?:(\w+)(?:@(\w+))?([>?]) (.*(?:\n  .*)*)|!(.*))((?:\n(?:\||ERROR).*)*)`)
	positionPattern = regexp.MustCompile(`\| \w+\.\d+ \| (insert|delete|before|update|reset|commit)`)
	urlPattern      = regexp.MustCompile(`'\$([a-z]+)(?::(\w+))?'`)
)

func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		scripts := map[string]string{filepath.Base(file): string(text)}
		if strings.Contains(string(text), "/*P*/") && !testing.Short() {
			scripts[filepath.Base(file)+"/partitioned"] = strings.ReplaceAll(string(text), "/*P*/", "PARTITION BY HASH (id)")
		}
		for name, script := range scripts {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				newWorld(t).play(script)
			})
		}
	}
}

func (w *world) play(script string) {
	for _, at := range stepPattern.FindAllStringSubmatchIndex(script, -1) {
		step := stepPattern.FindStringSubmatch(script[at[0]:at[1]])
		line, user, want := 1+strings.Count(script[:at[0]], "\n"), step[2], strings.TrimSpace(step[6])
		if step[1] == "" {
			w.direct(line, strings.Fields(step[5]))
			continue
		} else if user == "" {
			user = "heddle"
		}
		s, got := w.site(step[1]), ""
		text := urlPattern.ReplaceAllStringFunc(step[4], func(written string) string {
			parts := urlPattern.FindStringSubmatch(written)
			url := w.site(parts[1]).url()
			if parts[2] != "" {
				url = strings.Replace(url, "//", "//"+parts[2]+":secret@", 1)
			}
			return "'" + url + "'"
		})
		eventually(func() bool {
			got = positionPattern.ReplaceAllString(s.ask(user, text), "| POS | $1")
			return fits(got, want) || step[3] == ">"
		})
		if !fits(got, want) {
			w.Fatalf("line %d: %s\ngot\n%s\nwant\n%s\n%s", line, step[4], got, want, s.ask("heddle", "SELECT name, state, error FROM heddle.links"))
		}
	}
}

// fits reports whether some lines are those that are wanted, in which "..." stands for any text.
func fits(got, want string) bool {
	start, end, loose := strings.Cut(want, "...")
	return got == want || loose && strings.HasPrefix(got, start) && strings.HasSuffix(got, end)
}

func (w *world) direct(line int, words []string) {
	switch words[0] {
	case "cut":
		w.site(words[1]).proxy.Cut()
	case "mend":
		w.site(words[1]).proxy.Mend()
	case "restart":
		w.site(words[1]).restart()
	case "skew":
		skew, err := time.ParseDuration(words[2])
		must(w.T, err)
		w.site(words[1]).skew.Store(int64(skew))
	case "quiet":
		defer func() {
			if w.Failed() {
				w.Log("at line", line)
			}
		}()
		w.quiet()
	default:
		w.Fatalf("line %d: what is %q?", line, words[0])
	}
}
