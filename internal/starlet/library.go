package starlet

import (
	"sync"

	"go.starlark.net/starlark"
)

// library is what every script has besides Starlark's own built-ins.
var library = sync.OnceValue(func() starlark.StringDict {
	return starlark.StringDict{}
})
