package heddle_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var grow = flag.Bool("grow", false, "add what is new in the API to "+apiFile)

// apiFile has a line for each promise of the public packages. No line is ever changed or removed.
const apiFile = "testdata/api.txt"

func TestAPIOnlyGrows(t *testing.T) {
	text, err := os.ReadFile(apiFile)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	var present []string
	for _, dir := range []string{".", "client", "types"} {
		p, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range p.GoFiles {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			present = append(present, promises(file)...)
		}
	}
	slices.Sort(present)
	for _, line := range promised {
		if !slices.Contains(present, line) {
			t.Errorf("removed or changed: %s", line)
		}
	}
	if *grow && !t.Failed() {
		if err := os.WriteFile(apiFile, []byte(strings.Join(present, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range present {
		if !slices.Contains(promised, line) {
			t.Errorf("new, and for good once -grow has listed it: %s", line)
		}
	}
}

func TestAPIListingNoticesWhatBreaksAProgram(t *testing.T) {
	const before = `package p
		const (A Op = iota; B)
		type S struct{ F int; g int }
		type I interface{ M(a, b int) }
		func (s S) Do(ctx C) error
		func New[T any]() *S`
	listing := func(source string) []string {
		file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
		if err != nil {
			t.Fatal(err)
		}
		return promises(file)
	}
	for _, c := range []struct {
		old, new string
		breaks   bool
	}{
		{"func New", "func Make", true},
		{"T any", "T comparable", true},
		{"F int", "F int64", true},
		{"ctx C", "ctx C, n int", true},
		{"s S", "s *S", true},
		{"; B", "; x; B", true},
		{"b int)", "b int); N()", true},
		{"b int)", "b int); n()", true},
		{"g int", "G int", false},
		{"; B", "; B; C", false},
		{"a, b int", "x int, y int", false},
	} {
		after := listing(strings.Replace(before, c.old, c.new, 1))
		if breaks := slices.ContainsFunc(listing(before), func(line string) bool { return !slices.Contains(after, line) }); breaks != c.breaks {
			t.Errorf("%q for %q: breaks is %v", c.new, c.old, breaks)
		}
	}
}

// promises lists what a file exports. A struct may gain fields, so each has a line. An interface may gain no method, and has one.
func promises(file *ast.File) (lines []string) {
	ast.Inspect(file, dropParameterNames)
	add := func(name, rest string) {
		if !slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return !token.IsExported(part) }) {
			lines = append(lines, strings.TrimSpace(file.Name.Name+"."+name+" "+rest))
		}
	}
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			if d.Recv == nil {
				add(d.Name.Name, typeParameters(d.Type.TypeParams)+types.ExprString(d.Type))
			} else {
				receiver := d.Recv.List[0].Type
				add(baseName(receiver)+"."+d.Name.Name, "("+types.ExprString(receiver)+") "+types.ExprString(d.Type))
			}
		case *ast.GenDecl:
			var last *ast.ValueSpec // which a constant with no value repeats
			for place, spec := range d.Specs {
				switch s := spec.(type) {
				case *ast.TypeSpec:
					addType(s, add)
				case *ast.ValueSpec:
					if s.Values != nil || s.Type != nil {
						last = s
					}
					for i, name := range s.Names {
						rest := d.Tok.String()
						if last.Type != nil {
							rest += " " + types.ExprString(last.Type)
						}
						if d.Tok == token.CONST {
							rest += " = " + strings.ReplaceAll(types.ExprString(last.Values[i]), "iota", fmt.Sprint(place))
						}
						add(name.Name, rest)
					}
				}
			}
		}
	}
	return lines
}

func addType(s *ast.TypeSpec, add func(name, rest string)) {
	head := "type " + typeParameters(s.TypeParams)
	if s.Assign.IsValid() {
		head += "= "
	}
	switch t := s.Type.(type) {
	case *ast.StructType:
		add(s.Name.Name, head+"struct")
		for _, field := range t.Fields.List {
			if field.Names == nil {
				add(s.Name.Name+"."+baseName(field.Type), "embedded "+types.ExprString(field.Type))
			}
			for _, name := range field.Names {
				add(s.Name.Name+"."+name.Name, types.ExprString(field.Type))
			}
		}
	case *ast.InterfaceType:
		// Of the unexported methods it matters only that there are any, since nobody else can then implement it.
		hidden := func(m *ast.Field) bool { return m.Names != nil && !m.Names[0].IsExported() }
		if slices.ContainsFunc(t.Methods.List, hidden) {
			head += "sealed "
		}
		t.Methods.List = slices.DeleteFunc(t.Methods.List, hidden)
		add(s.Name.Name, head+types.ExprString(t))
	default:
		add(s.Name.Name, head+types.ExprString(t))
	}
}

// baseName is Name for *p.Name[T].
func baseName(t ast.Expr) string {
	name, _, _ := strings.Cut(types.ExprString(t), "[")
	return name[strings.LastIndexAny(name, "*.")+1:]
}

func typeParameters(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	var parts []string
	for _, field := range list.List {
		for _, name := range field.Names {
			parts = append(parts, name.Name+" "+types.ExprString(field.Type))
		}
	}
	return "[" + strings.Join(parts, ", ") + "] "
}

func dropParameterNames(n ast.Node) bool {
	if f, ok := n.(*ast.FuncType); ok {
		f.Params, f.Results = unnamed(f.Params), unnamed(f.Results)
	}
	return true
}

func unnamed(list *ast.FieldList) *ast.FieldList {
	if list == nil {
		return nil
	}
	bare := new(ast.FieldList)
	for _, field := range list.List {
		bare.List = append(bare.List, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
	}
	return bare
}
