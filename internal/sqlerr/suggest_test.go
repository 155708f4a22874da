package sqlerr

import "testing"

func TestSuggest(t *testing.T) {
	names := []string{"id", "customerid", "price", "userId"}
	for unknown, want := range map[string]string{
		"customer": `Did you mean "customerid"?`,
		"pirce":    `Did you mean "price"?`,
		"userid":   `Did you mean "userId"?`,
		"x":        "",
		"quantity": "",
	} {
		if got := New(UndefinedColumn, "no such column").Suggest(unknown, names).Hint; got != want {
			t.Errorf("%s: hint %q, want %q", unknown, got, want)
		}
	}
}
