// Package console holds the files of the web console. They are built from src by "npm run build" and committed, so that
// building Heddle needs no Node.
package console

import (
	"embed"
	"io/fs"
)

//go:embed dist
var built embed.FS

// Files returns index.html and all that it loads.
func Files() fs.FS {
	files, _ := fs.Sub(built, "dist") // it fails only for a malformed path
	return files
}
