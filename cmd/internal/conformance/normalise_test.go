package conformance

import (
	"cmp"
	"fmt"
	"net"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
)

const (
	root = "reply"
	// chosenBytesMax is the length of the longest member id that the script chooses. A broker's are longer.
	chosenBytesMax = 16
)

// reply has each structure of a response under its path, such as reply.Topics["a"].Partitions[0]. It
// is empty if the broker closed the connection.
type reply map[string]item

// item has the fields that are not zero or null.
type item map[string]string

var (
	// identifying fields name an item in its list, whose order Kafka leaves to a hash table.
	identifying = []string{"Topic", "Partition", "Group", "Key", "Name", "User", "MemberID", "ApiKey", "NodeID", "Mechanism",
		"ResourceType", "ResourceName", "ResourcePatternType", "Principal", "Operation", "PermissionType"}
	// zeroCounts has the fields in which zero is a name like any other.
	zeroCounts = []string{"Partition", "ApiKey", "Group", "ProducerID"}
	ignored    = []string{"Version", "UnknownTags", "ErrorMessage"}
	// opaque fields show only that they are set.
	opaque = []string{"ClusterID", "Dir", "TotalBytes", "UsableBytes", "Documentation", "HeartbeatIntervalMillis",
		"MemberEpoch", "Epoch", "AssignmentEpoch", "FinalizedFeaturesEpoch"}
	scramValue = regexp.MustCompile(`([rsv])=[^,]+`)
)

// normaliser hides what two runs of one broker would not agree on. An id that the broker makes up gets
// a number, so that a reply still shows whether it is one that has been seen.
type normaliser struct {
	port    string
	aliases map[string]string
	counts  map[string]int
}

func newNormaliser(address string) *normaliser {
	_, port, _ := net.SplitHostPort(address)
	return &normaliser{port: port, aliases: map[string]string{fmt.Sprint(unknownID): "<no such id>"}, counts: map[string]int{}}
}

func (n *normaliser) alias(kind, id string) string {
	if n.aliases[id] == "" {
		n.counts[kind]++
		n.aliases[id] = fmt.Sprintf("<%s %d>", kind, n.counts[kind])
	}
	return n.aliases[id]
}

func (n *normaliser) flatten(response kmsg.Response) reply {
	flat := reply{}
	if response != nil {
		value := reflect.ValueOf(response).Elem()
		flat[root] = n.fields(value)
		n.descend(flat, root, value)
	}
	return flat
}

func (n *normaliser) fields(value reflect.Value) item {
	fields := item{}
	for field, content := range value.Fields() {
		if slices.Contains(ignored, field.Name) || content.IsZero() && !slices.Contains(zeroCounts, field.Name) {
			continue
		}
		if content = reflect.Indirect(content); field.Name == "TopicID" {
			fields[field.Name] = n.alias("id of "+cmp.Or(strings.Trim(n.text("Topic", reflect.Indirect(value.FieldByName("Topic"))), `"`), "a topic"), fmt.Sprint(content))
		} else if text := n.text(field.Name, content); text != "" {
			fields[field.Name] = text
		}
	}
	return fields
}

// text is empty for what has items of its own.
func (n *normaliser) text(name string, value reflect.Value) string {
	switch {
	case !value.IsValid() || value.Kind() == reflect.Struct:
		return ""
	case slices.Contains(opaque, name) && !value.IsZero() && (!value.CanInt() || value.Int() > 0):
		return "<set>"
	case value.Kind() == reflect.Slice:
		return listText(name, value)
	case value.Kind() == reflect.String:
		if (name == "MemberID" || name == "LeaderID") && value.Len() > chosenBytesMax {
			return n.alias("member", value.String())
		}
		return quote(value.String())
	case name == "ErrorCode" || name == "ConfigErrorCode":
		return kerr.TypedErrorForCode(int16(value.Int())).Message
	case name == "Port" && fmt.Sprint(value) == n.port:
		return "<port>"
	case name == "SessionID", name == "ProducerID" && value.Int() >= 0:
		return n.alias(name, fmt.Sprint(name, value))
	case value.Kind() == reflect.Int64:
		return numberText(value.Int())
	}
	return fmt.Sprint(value)
}

func numberText(number int64) string {
	if now := time.Now().UnixMilli(); now-patience.Milliseconds() < number && number <= now {
		return "<now>"
	}
	return strconv.FormatInt(number, 10)
}

func quote(text string) string {
	if len(text) > 80 {
		return fmt.Sprintf("%q and %d more", text[:16], len(text)-16)
	}
	return strconv.Quote(text)
}

func listText(name string, list reflect.Value) string {
	switch kind := list.Type().Elem().Kind(); {
	case list.Len() == 0:
		return "empty"
	case kind == reflect.Struct || name == "RecordBatches":
		return ""
	case name == "SASLAuthBytes":
		return quote(scramValue.ReplaceAllString(string(list.Bytes()), "$1=..."))
	case kind == reflect.Uint8:
		return quote(string(list.Bytes()))
	}
	var elements []string
	for _, element := range list.Seq2() {
		elements = append(elements, fmt.Sprint(element))
	}
	slices.Sort(elements)
	return fmt.Sprint(elements)
}

func (n *normaliser) descend(flat reply, path string, value reflect.Value) {
	for field, content := range value.Fields() {
		inner := path + "." + field.Name
		switch held := reflect.Indirect(content); {
		case field.Name == "RecordBatches":
			flattenBatches(flat, inner, content.Bytes())
		case slices.Contains(ignored, field.Name):
		case held.Kind() == reflect.Struct && (content.Kind() == reflect.Pointer || !isDefault(held)):
			flat[inner] = n.fields(held)
			n.descend(flat, inner, held)
		case held.Kind() == reflect.Slice && held.Type().Elem().Kind() == reflect.Struct:
			for i := range held.Len() {
				fields := n.fields(held.Index(i))
				own := flat.unused(fmt.Sprintf("%s[%s]", inner, fields.takeIdentity(i)))
				flat[own] = fields
				n.descend(flat, own, held.Index(i))
			}
		}
	}
}

func isDefault(value reflect.Value) bool {
	fresh := reflect.New(value.Type())
	fresh.MethodByName("Default").Call(nil)
	return reflect.DeepEqual(value.Interface(), fresh.Elem().Interface())
}

func (r reply) unused(path string) string {
	for r[path] != nil {
		path += "'"
	}
	return path
}

func (fields item) takeIdentity(position int) string {
	var parts []string
	for _, name := range identifying {
		if text, found := fields[name]; found {
			parts = append(parts, text)
			delete(fields, name)
		}
	}
	return cmp.Or(strings.Join(parts, " "), fields["TopicID"], "#"+strconv.Itoa(position))
}

// flattenBatches checks each CRC and does not show it, since a batch may be stamped with the time.
func flattenBatches(flat reply, path string, data []byte) {
	for i := 0; len(data) > 0; i++ {
		var header kmsg.RecordBatch
		own := fmt.Sprintf("%s[#%d]", path, i)
		if header.ReadFrom(data) != nil {
			flat[own] = item{"CutAfter": strconv.Itoa(len(data))}
			return
		}
		length := len(header.AppendTo(nil))
		batches, err := kafkawire.ReadBatches(data[:length])
		flat[own], data = item{
			"Offsets": fmt.Sprintf("%d+%d", header.FirstOffset, header.LastOffsetDelta), "LeaderEpoch": fmt.Sprint(header.PartitionLeaderEpoch),
			"Attributes": fmt.Sprint(header.Attributes), "Times": numberText(header.FirstTimestamp) + ".." + numberText(header.MaxTimestamp),
			"Producer": fmt.Sprintf("%d/%d/%d", header.ProducerID, header.ProducerEpoch, header.FirstSequence),
		}, data[length:]
		if err != nil {
			flat[own]["Unreadable"] = quote(err.Error())
			continue
		}
		var records []string
		for _, record := range batches[0].Records {
			text := fmt.Sprintf("%d@%s %s:%s", record.Offset, numberText(record.Millis), bytesText(record.Key), bytesText(record.Value))
			for _, h := range record.Headers {
				text += fmt.Sprintf(" %q:%s", h.Name, bytesText(h.Value))
			}
			records = append(records, text)
		}
		flat[own]["Records"] = strings.Join(records, ", ")
	}
}

func bytesText(data []byte) string {
	if data == nil {
		return "null"
	}
	return quote(string(data))
}
