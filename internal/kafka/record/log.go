package record

import "bytes"

// Log is a partition in memory: a Source whose reader also appends to it.
type Log struct {
	records []Record
	next    int64
	end     int64
	bytes   int
}

// NewLog returns an empty log that begins at offset.
func NewLog(offset int64) *Log { return &Log{next: max(offset, 0), end: max(offset, 0)} }

// Append adds a copy of r at the end, or at r.Offset if that is later.
func (l *Log) Append(r Record) {
	r.Key, r.Value, r.Offset = bytes.Clone(r.Key), bytes.Clone(r.Value), max(r.Offset, l.end)
	l.records, l.end = append(l.records, r), r.Offset+1
	l.bytes += len(r.Key) + len(r.Value)
}

// End returns the offset after the last record.
func (l *Log) End() int64 { return l.end }

// Bytes returns the size of the keys and values that have not been trimmed.
func (l *Log) Bytes() int { return l.bytes }

// Trim forgets the records before offset.
func (l *Log) Trim(offset int64) {
	n := l.find(offset)
	for _, r := range l.records[:n] {
		l.bytes -= len(r.Key) + len(r.Value)
	}
	if l.records = l.records[n:]; len(l.records) == 0 {
		l.records = nil
	}
}

func (l *Log) find(offset int64) int {
	i, _ := Search(l.records, offset)
	return i
}

// Read implements Source.
func (l *Log) Read() (Batch, error) {
	records := l.records[l.find(l.next):]
	l.next = l.end
	return Batch{Records: records, Next: l.end, End: l.end}, nil
}

// MoveTo implements Source.
func (l *Log) MoveTo(offset int64) { l.next = offset }

// Close implements Source.
func (*Log) Close() {}
