package bench

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
)

func execute(b *testing.B, conn *pgx.Conn, sql string, args ...any) {
	b.Helper()
	_, err := conn.Exec(b.Context(), sql, args...)
	must(b, err)
}

// bytesIn is the size of all the files under a directory. Those that are removed meanwhile do not count.
func bytesIn(b *testing.B, dir string) (bytes float64) {
	must(b, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry == nil {
			return fs.ErrNotExist
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			bytes += float64(info.Size())
		}
		return nil
	}))
	return bytes
}
