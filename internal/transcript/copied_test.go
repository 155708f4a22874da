package transcript

import (
	"testing"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestCopyNamesALineOnlyIfItIsTheOneAtFault(t *testing.T) {
	e := openEmbedded(t, false)
	e.gives("", `CREATE TABLE whole (id int PRIMARY KEY);
		CREATE TABLE parted (id int PRIMARY KEY CHECK (id > 0)) PARTITION BY HASH (id)`, "")
	for _, c := range []struct{ table, data, want string }{
		{"whole", "1\n1\n2\n", "COPY whole, line 2"},
		{"parted", "1\n0\n2\n", "COPY parted, line 2"},
		{"parted", "1\n1\n2\n", "COPY parted"},
	} {
		s := e.sessions[""]
		statements, err := sql.Parse("COPY " + c.table + " FROM STDIN")
		must(t, err)
		p, err := s.Prepare(t.Context(), statements[0], nil)
		must(t, err)
		portal, err := s.Bind("", p, nil)
		must(t, err)
		if _, err = s.Execute(t.Context(), portal, 0, &copier{in: c.data}); err == nil {
			t.Errorf("%s has taken %q", c.table, c.data)
		} else if got := sqlerr.From(err).Where; got != c.want {
			t.Errorf("%q fails in %q, not in %q", c.data, got, c.want)
		}
		s.Abort()
	}
}
