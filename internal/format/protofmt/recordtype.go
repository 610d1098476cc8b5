package protofmt

import "github.com/sluice-sql/sluice/internal/format/codec"

// Defines implements [codec.Schema].
func (s *Schema) Defines(recordType string) (bool, error) {
	m := find(s.file.Messages(), recordType)
	return m != nil && string(m.FullName()) == recordType, nil
}

// TypeNamer implements [codec.Schema].
func (s *Schema) TypeNamer() codec.TypeNamer {
	names := map[string]string{}
	return func(payload []byte) (string, error) {
		path, _, err := splitPath(payload)
		if name, known := names[string(path)]; known || err != nil {
			return name, err
		}
		message, err := s.messageAt(path)
		if err != nil {
			return "", err
		}
		if len(names) >= maxPaths {
			clear(names)
		}
		names[string(path)] = string(message.FullName())
		return string(message.FullName()), nil
	}
}
