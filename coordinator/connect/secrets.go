package connect

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Hidden stands for a value that may be secret.
const Hidden = "[hidden]"

// Each connector names its secrets in its own way, so every setting is taken for one except these.
var harmless = []string{
	"name", ClassSetting, "tasks.max", "topic", "topics", "topics.regex", "topic.prefix", "kafka.topic",
	"key.converter", "value.converter", "header.converter", "key.converter.schemas.enable", "value.converter.schemas.enable",
	"transforms", "predicates", "errors.tolerance", "errors.deadletterqueue.topic.name",
}

// Shown returns a setting's value, or Hidden.
func Shown(name, value string) string {
	if slices.Contains(harmless, name) {
		return value
	}
	return Hidden
}

// innerSecret finds what a message might quote out of a value: the password of a URL, or what follows an "=".
var innerSecret = regexp.MustCompile(`://[^/:@]*:([^@]+)@|=\s*(?:"([^"]+)"|'([^']+)'|([^\s&;]+))`)

// secrets are texts to keep out of messages, longest first.
type secrets []string

func secretsOf(settings map[string]string) (s secrets) {
	for name, value := range settings {
		if Shown(name, value) != Hidden {
			continue
		}
		s = append(s, strings.TrimSpace(value))
		for _, match := range innerSecret.FindAllStringSubmatch(value, -1) {
			part := strings.Join(match[1:], "")
			plain, _ := url.PathUnescape(part)
			s = append(s, part, plain)
		}
	}
	slices.SortFunc(s, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.DeleteFunc(slices.Compact(s), func(text string) bool { return text == "" })
}

// shortSecret is the length below which a secret is hidden only where it stands alone: a
// value such as 1 would otherwise leave little of a message.
const shortSecret = 4

func (s secrets) scrub(message string) string {
	var long []string
	for _, secret := range s {
		if len(secret) >= shortSecret {
			long = append(long, secret, Hidden)
		}
	}
	message = strings.NewReplacer(long...).Replace(message)
	for _, secret := range s[len(long)/2:] {
		alone := regexp.MustCompile(`(^|\W)` + regexp.QuoteMeta(strings.ToValidUTF8(secret, "")) + `(\W|$)`)
		message = alone.ReplaceAllString(message, "${1}"+Hidden+"${2}")
	}
	return message
}
