package web

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/units"
)

const (
	// bodyBytesMax has room for the numbers of all the partitions that a cluster can have.
	bodyBytesMax = units.MiB
	// A body above freeBodyBytes is charged bodyInflation times, for what it is decoded into.
	freeBodyBytes = publicBodyBytesMax
	bodyInflation = 16
)

const byteOrderMark = "\xef\xbb\xbf"

// bind fills a struct from a request. A field that is tagged path or query, and json:"-", comes from
// there, and the rest from the body. What the struct does not name is refused, since a mistyped
// dry_run must not be carried out.
func bind[T any](w http.ResponseWriter, r *http.Request, into *T) error {
	body, err := readBody(w, r)
	if err != nil {
		return err
	}
	if err := bindBody(body, into); err != nil {
		return err
	}
	return bindURL(r, into)
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	var body bytes.Buffer
	source := http.MaxBytesReader(w, r.Body, bodyBytesMax)
	_, err := body.ReadFrom(io.LimitReader(source, freeBodyBytes+1))
	if err == nil && body.Len() > freeBodyBytes {
		size := r.ContentLength
		if size < 0 || size > bodyBytesMax {
			size = bodyBytesMax
		}
		if err := chargeOf(r.Context()).reach(r.Context(), bodyInflation*size); err != nil {
			return nil, err
		}
		_, err = body.ReadFrom(source)
	}
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, refuse(http.StatusRequestEntityTooLarge, "too_large", "the body has more than %d bytes", large.Limit)
	} else if err != nil {
		return nil, badRequest("the body cannot be read: %v", err)
	}
	return body.Bytes(), nil
}

// bindBody takes an empty body for an empty object.
func bindBody[T any](body []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte(byteOrderMark))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if worded, ok := errors.AsType[problem](err); ok {
		return worded
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mistyped.Field != "" {
		name, advice := mistyped.Field[strings.LastIndexByte(mistyped.Field, '.')+1:], ""
		if mistyped.Type.Kind() == reflect.String {
			advice = ": write it in quotes"
		}
		return badRequest("the field %q cannot take this %.50s%s", name, mistyped.Value, advice)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return badRequest("the body is not the JSON object that this route takes (%.200s): %s",
			strings.TrimPrefix(err.Error(), "json: "), choices("fields", namesIn(reflect.TypeFor[T](), "json")))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return badRequest("the body goes on after its JSON object")
	}
	return nil
}

func bindURL[T any](r *http.Request, into *T) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return badRequest("the query cannot be read (%v): percent-encode its values", err)
	}
	value := reflect.ValueOf(into).Elem()
	if value.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(value.Type()) {
		name, texts := field.Tag.Get("query"), []string(nil)
		if name != "" {
			texts = query[name]
			delete(query, name)
		} else if name = field.Tag.Get("path"); name != "" && r.PathValue(name) != "" {
			texts = []string{r.PathValue(name)}
		}
		if len(texts) > 1 && field.Type.Kind() != reflect.Slice {
			return badRequest("%s is given %d times", name, len(texts))
		}
		for _, text := range texts {
			if err := parseInto(value.FieldByIndex(field.Index), text); err != nil {
				return badRequest("%s cannot be %.100q: %v", name, text, err)
			}
		}
	}
	if len(query) > 0 {
		return badRequest("this route has no parameter %.100q: %s", slices.Min(slices.Collect(maps.Keys(query))), choices("parameters", namesIn(value.Type(), "query")))
	}
	return nil
}

func parseInto(field reflect.Value, text string) error {
	if parser, ok := field.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return parser.UnmarshalText([]byte(text))
	}
	switch field.Kind() {
	case reflect.String:
		field.SetString(text)
	case reflect.Bool:
		truth, err := strconv.ParseBool(text)
		if err != nil && text != "" {
			return errors.New("write true or false")
		}
		field.SetBool(truth || text == "")
	case reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		return parseInto(field.Elem(), text)
	case reflect.Slice:
		field.Set(reflect.Append(field, reflect.Zero(field.Type().Elem())))
		return parseInto(field.Index(field.Len()-1), text)
	default:
		number, err := strconv.ParseInt(text, 10, field.Type().Bits())
		if err != nil {
			return fmt.Errorf("write a whole number of at most %d bits", field.Type().Bits())
		}
		field.SetInt(number)
	}
	return nil
}

// namesIn lists the names that a struct's fields have under one tag.
func namesIn(t reflect.Type, tag string) (names []string) {
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get(tag), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func choices(kind string, names []string) string {
	if len(names) == 0 {
		return "it has no " + kind
	}
	return "its " + kind + " are " + strings.Join(names, ", ")
}
