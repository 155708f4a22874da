package heddle_test

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/heddledb/heddle"
)

var (
	sqlBlock  = regexp.MustCompile("(?ms)^```sql\n(.*?)^```$")
	codeSpan  = regexp.MustCompile("(?s)```.*?```|`[^`]*`|\n    [^\n]*")
	link      = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`) // a relative one has no colon
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^\w -]`)
)

// eachPage runs a test on the README and on each page of the manual.
func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	paths, err := filepath.Glob("docs/*.md")
	must(t, err)
	for _, path := range append(paths, "README.md") {
		text, err := os.ReadFile(path)
		must(t, err)
		t.Run(path, func(t *testing.T) { test(t, path, string(text)) })
	}
}

func TestExamplesInDocsRun(t *testing.T) {
	eachPage(t, func(t *testing.T, _, text string) {
		client := connect(t, open(t, heddle.Config{}, ""))
		for _, block := range sqlBlock.FindAllStringSubmatch(text, -1) {
			// One at a time, as psql sends them: together they would be one transaction.
			for _, statement := range regexp.MustCompile(`(?m); *(--.*)?$`).Split(block[1], -1) {
				if _, err := client.Exec(t.Context(), statement); err != nil {
					t.Fatalf("%s: %v", statement, err)
				}
			}
		}
	})
}

func TestLinksInDocsResolve(t *testing.T) {
	eachPage(t, func(t *testing.T, path, text string) {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(text, ""), -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s has no heading #%s", target, anchor)
			}
		}
	})
}

// connect serves a database on loopback, and returns a client of it.
func connect(t *testing.T, db *heddle.DB) *pgx.Conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- db.Serve(t.Context(), listener) }()
	client, err := pgx.Connect(t.Context(), "postgres://reader@"+listener.Addr().String()+"?sslmode=disable")
	must(t, err)
	t.Cleanup(func() {
		must(t, <-served)
		_ = client.Close(t.Context()) // the server has hung up
	})
	return client
}

func anchors(t *testing.T, path string) (slugs []string) {
	text, err := os.ReadFile(path)
	must(t, err)
	for _, match := range heading.FindAllStringSubmatch(string(text), -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return slugs
}
