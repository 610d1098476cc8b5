package syntax

import (
	"slices"
	"strings"
)

// reservedWords are names only when quoted. The list is ksqlDB's, in order,
// without QUERY: the grammar has no use for that, and it is a column of the processing log.
var reservedWords = strings.Fields(`ADVANCE ALL AND AS AT BEGINNING BETWEEN BY CASE CAST CATALOG
	CONNECTOR CONNECTORS CREATE DAYS DECIMAL DELETE DESCRIBE DISTINCT DROP ELSE END EXISTS EXPORT
	EXTENDED FALSE FROM FULL GROUP HAVING HOPPING HOURS IN INNER INSERT INTO IS JOIN LEFT LIKE LIMIT
	LIST LOAD MATERIALIZED MILLISECOND MILLISECONDS MINUTES MONTHS NAMESPACE NOT NULL ON OR OUTER
	PAUSE PRINT PROPERTIES QUERIES RENAME RESUME RETENTION RIGHT RUN SAMPLE SCRIPT SECONDS
	SELECT SIZE STREAM STREAMS TABLE TERMINATE THEN TO TOPIC TOPICS TRUE TUMBLING UNSET VALUES VIEW
	WHEN WHERE WINDOW WITH WITHIN YEARS`)

// unreservedWords are keywords only where the grammar expects them.
var unreservedWords = strings.Fields(`ADD ALTER ARRAY ASC ASSERT BIGINT BOOLEAN BYTES CANCEL CASCADE CHANGES
	COLUMN DATE DAY DEFINE DESC DOUBLE EMIT ESCAPE EXPLAIN FETCH FILTER FINAL FIRST FUNCTION FUNCTIONS GRACE
	HEADER HEADERS HOUR ID IF ILIKE INT INTEGER INTERVAL KEY LAST MAP MINUTE MONTH NULLS NUMERIC OFF OFFSET ORDER
	PARTITION PERIOD PLUGINS PRIMARY REBUILD REPLACE SCHEMA SECOND SESSION SET SHOW SINK SOURCE SPOOL STRING
	STRUCT SUBJECT SYSTEM TABLES TEXT TIME TIMEOUT TIMESTAMP TYPE TYPES UNDEFINE UNION USING VARCHAR VARIABLES VIEWS WEEK
	YEAR ZONE CURRENT FOLLOWING OVER PRECEDING QUALIFY RANGE ROW ROWS UNBOUNDED AGGREGATE LANGUAGE RETURN RETURNS SETOF WASM`)

// Keywords returns every keyword in upper case and in order, for completion.
func Keywords() []string {
	return slices.Sorted(slices.Values(slices.Concat(reservedWords, unreservedWords)))
}

func isReserved(upper string) bool {
	_, found := slices.BinarySearch(reservedWords, upper)
	return found
}

const byteOrderMark = "\uFEFF"

// timeUnits go from the largest to the smallest.
var timeUnits = []struct {
	plural string
	millis int64
}{{"DAYS", 86_400_000}, {"HOURS", 3_600_000}, {"MINUTES", 60_000}, {"SECONDS", 1000}, {"MILLISECONDS", 1}}

// UnitOf returns the plural name and the length of a time unit, given in the
// singular or the plural and in upper case. It returns "" for any other word.
func UnitOf(word string) (plural string, millis int64) {
	for _, unit := range timeUnits {
		if word == unit.plural || word+"S" == unit.plural {
			return unit.plural, unit.millis
		}
	}
	return "", 0
}
