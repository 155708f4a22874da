package heddle_test

import (
	"go/build"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The table of packages in the architecture page is the rule: it names every package, and each imports
// only those above it.
func TestImportsPointUpTheTableOfPackages(t *testing.T) {
	const module = "github.com/heddledb/heddle"
	page, err := os.ReadFile("docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	var order []string
	for _, row := range regexp.MustCompile(`(?m)^\| ([^|]*) \|`).FindAllStringSubmatch(string(page), -1) {
		for _, name := range regexp.MustCompile(`internal/\w+|cmd/heddle|root package|\btypes\b|\bclient\b|\bconsole\b`).FindAllString(row[1], -1) {
			order = append(order, strings.Replace(name, "root package", ".", 1))
		}
	}
	entries, err := os.ReadDir("internal")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if !slices.Contains(order, "internal/"+entry.Name()) {
			t.Errorf("the table lacks internal/%s", entry.Name())
		}
	}
	worldly := []string{"net", "os", "math/rand", "math/rand/v2", "crypto/rand"}
	for place, dir := range order {
		p, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range p.Imports {
			if rest, own := strings.CutPrefix(path, module); own {
				if name := strings.TrimPrefix(rest, "/"); !slices.Contains(order[:place], name) && (name != "" || !slices.Contains(order[:place], ".")) {
					t.Errorf("%s imports %s, which is not above it", dir, path)
				}
			} else if place <= slices.Index(order, "internal/engine") && dir != "internal/spill" && slices.Contains(worldly, path) {
				t.Errorf("%s imports %s, and so may not be deterministic", dir, path)
			}
		}
	}
}
