package ingest

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/ianaindex"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// maxXMLDepth is deeper than any export goes, and bounds the elements that the decoder keeps open.
const maxXMLDepth = 64

// xmlParser reads elements whose attributes and children are their fields. A field further down is named by its
// path, as in customer.id. The decoder expands no entity but the five of XML itself, and fetches nothing.
type xmlParser struct {
	decoder *xml.Decoder
	source  *source
	columns *columns
	element string // the name of the records, if it was given

	depth int
	line  int    // on which the last token begins
	root  string // empty before it
	first string // the name of the first record
}

func newXMLParser(text io.Reader, source *source, columns *columns) *xmlParser {
	decoder := xml.NewDecoder(text)
	decoder.CharsetReader = decodeDeclared
	return &xmlParser{decoder: decoder, source: source, columns: columns, element: columns.options.Element}
}

func decodeDeclared(charset string, text io.Reader) (io.Reader, error) {
	if strings.HasPrefix(fold(charset), "utf") { // the source has decoded it
		return text, nil
	}
	if encoding, _ := ianaindex.IANA.Encoding(charset); encoding != nil {
		return encoding.NewDecoder().Reader(text), nil
	}
	return nil, sqlerr.Unsupported("the encoding %q", charset).WithHint(saveAsUnicode)
}

func (p *xmlParser) next(into *record) error {
	for {
		p.source.startRecord() // what lies between records is not kept
		token, err := p.token()
		if errors.Is(err, io.EOF) {
			return p.finish()
		} else if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if isRecord, err := p.classify(token); err != nil {
				return place(needs(OptionElement, err), p.line, "")
			} else if isRecord {
				into.line = p.line
				p.columns.begin(p.line)
				return p.readFields(into, token, "")
			}
		case xml.CharData:
			if text := strings.TrimSpace(string(token)); text != "" && (p.element == "" || p.depth == 0) {
				return place(malformed("there is text outside the records: %q", text), p.line, "")
			}
		}
	}
}

// classify reports whether an element that is in no record is one itself.
func (p *xmlParser) classify(start xml.StartElement) (isRecord bool, _ *sqlerr.Error) {
	name, secondRoot := start.Name.Local, p.depth == 1 && p.root != ""
	if p.depth == 1 {
		p.root = name
	}
	switch {
	case p.element != "" && !strings.EqualFold(name, p.element):
		return false, nil
	case p.element != "":
	case secondRoot:
		return false, malformed("<%s> is a second root element", name)
	case p.depth == 1:
		if slices.ContainsFunc(start.Attr, func(a xml.Attr) bool { return p.columns.lookup(a.Name.Local) != noColumn }) {
			return false, malformed("the root element <%s> has a column as an attribute, so it may be a record", name)
		}
		return false, nil
	case p.first != "" && name != p.first:
		return false, malformed("<%s> is among records that are <%s>", name, p.first)
	}
	p.first = name
	return true, nil
}

func (p *xmlParser) finish() error {
	switch {
	case p.root == "":
		return place(malformed("the input is empty: it has no XML element"), 1, "")
	case p.element != "" && p.first == "":
		return place(malformed("there is no element <%s>", p.element), 1, "")
	}
	return io.EOF
}

// readFields reads to the end of an element, which is the record itself if its path is empty.
func (p *xmlParser) readFields(into *record, start xml.StartElement, path string) error {
	line, hasParts := p.line, false
	if len(path) > maxNameBytes {
		return place(sqlerr.New(sqlerr.ProgramLimitExceeded, "a field's path is longer than %d bytes", maxNameBytes), line, "")
	}
	for _, attribute := range start.Attr {
		if isData(attribute.Name) {
			hasParts = true
			if err := p.set(into, path+attribute.Name.Local, attribute.Value, line); err != nil {
				return err
			}
		}
	}
	var text []byte
	for {
		token, err := p.token()
		switch token := token.(type) {
		case xml.CharData:
			text = append(text, token...)
		case xml.StartElement:
			hasParts, err = true, p.readFields(into, token, path+token.Name.Local+".")
		case xml.EndElement:
			switch content := strings.TrimSpace(string(text)); {
			case content == "" && (hasParts || path == ""):
				return nil
			case path == "":
				cause := malformed("<%s> is taken for a record, but holds text rather than fields", start.Name.Local)
				return place(needs(OptionElement, cause), line, "")
			default:
				return p.set(into, strings.TrimSuffix(path, "."), content, line)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (p *xmlParser) set(into *record, path, text string, line int) error {
	err := p.columns.set(into, path, cell{written, text, line})
	if e, ok := errors.AsType[*Error](err); ok && p.element == "" && strings.Contains(path, ".") {
		if p.columns.lookup(path[strings.LastIndexByte(path, '.')+1:]) != noColumn {
			e.Option = OptionElement // the records seem to lie deeper
		}
	}
	return err
}

// isData reports whether an attribute is a field, and not XML's own, such as xmlns or xsi:nil.
func isData(name xml.Name) bool {
	return name.Local != "xmlns" && name.Space != "xmlns" && name.Space != "xsi" &&
		!strings.HasPrefix(name.Space, "http://www.w3.org/")
}

func (p *xmlParser) token() (xml.Token, error) {
	p.line, _ = p.decoder.InputPos()
	token, err := p.decoder.Token()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		return nil, place(malformed("invalid XML: %s", syntax.Msg), syntax.Line, "")
	} else if err != nil && !errors.Is(err, p.source.err) && !errors.As(err, new(*sqlerr.Error)) {
		err = malformed("%v", err) // the decoder's refusal of a version
	}
	switch token.(type) {
	case xml.StartElement:
		if p.depth++; p.depth > maxXMLDepth {
			token, err = nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "XML is nested more than %d levels deep", maxXMLDepth)
		}
	case xml.EndElement:
		p.depth--
	}
	return token, place(err, p.line, "")
}
