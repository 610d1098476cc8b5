import java.math.BigDecimal;
import java.sql.*;
import java.time.Instant;
import java.util.*;

/** Drives Sluice with the JDBC driver. Its argument is the server's URL. */
public class Client {
    public static void main(String[] args) throws SQLException {
        TimeZone.setDefault(TimeZone.getTimeZone("Asia/Tokyo"));
        try (Connection c = DriverManager.getConnection(args[0]); Connection other = DriverManager.getConnection(args[0])) {
            expect(c.isValid(60), true);
            metadata(c.getMetaData());
            values(c);
            push(c, other);
        }
        System.out.println("done");
    }

    static void expect(Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError("got " + got + ", want " + want);
        }
    }

    /** Returns some columns of each row, with spaces between them. */
    static List<String> rows(ResultSet results, String... columns) throws SQLException {
        List<String> rows = new ArrayList<>();
        while (results.next()) {
            StringJoiner row = new StringJoiner(" ");
            for (String column : columns) {
                row.add(results.getString(column));
            }
            rows.add(row.toString());
        }
        return rows;
    }

    static void metadata(DatabaseMetaData m) throws SQLException {
        expect(m.getDatabaseMajorVersion(), 15);
        expect(rows(m.getCatalogs(), "TABLE_CAT"), List.of("sluice"));
        expect(rows(m.getSchemas(), "TABLE_SCHEM"), List.of("information_schema", "pg_catalog", "public"));
        expect(rows(m.getTables(null, "public", "S____", new String[] {"TABLE"}), "TABLE_NAME", "REMARKS"),
            List.of("SALES Stream on the topic sales", "STOCK Table on the topic STOCK"));
        expect(rows(m.getTables(null, null, "%", new String[] {"VIEW"}), "TABLE_NAME"), List.of("CHEAP"));
        expect(rows(m.getColumns(null, null, "sales", "%"), "ORDINAL_POSITION", "COLUMN_NAME", "TYPE_NAME"),
            List.of("1 ID int4", "2 SKU text", "3 PRICE numeric", "4 SOLD timestamptz", "5 TAGS json"));
        expect(rows(m.getColumns(null, "public", "SALES", "PRICE"), "DATA_TYPE", "COLUMN_SIZE", "DECIMAL_DIGITS"), List.of(Types.NUMERIC + " 9 2"));
        expect(rows(m.getPrimaryKeys(null, "public", "STOCK"), "COLUMN_NAME", "KEY_SEQ"), List.of("SKU 1"));
        expect(rows(m.getIndexInfo(null, "public", "STOCK", false, true), "INDEX_NAME", "ORDINAL_POSITION"), List.of("STOCK_pkey 1"));
        expect(rows(m.getBestRowIdentifier(null, "public", "STOCK", 0, true), "COLUMN_NAME"), List.of("SKU"));
        expect(rows(m.getTypeInfo(), "TYPE_NAME").contains("int8"), true);
        expect(m.getSQLKeywords().contains("tumbling"), true);
        expect(rows(m.getTablePrivileges(null, "public", "STOCK"), "PRIVILEGE").contains("SELECT"), true);
        for (ResultSet none : List.of(m.getImportedKeys(null, "public", "STOCK"), m.getExportedKeys(null, "public", "STOCK"),
                m.getProcedures(null, null, "%"), m.getFunctions(null, "public", "%"), m.getUDTs(null, null, "%", null))) {
            expect(none.next(), false);
        }
    }

    static void values(Connection c) throws SQLException {
        Timestamp sold = Timestamp.from(Instant.parse("2031-04-05T22:07:08.009Z"));
        PreparedStatement insert = c.prepareStatement("INSERT INTO sales VALUES (?, ?, ?, ?, ?)");
        for (int id = 100; id < 108; id++) {
            insert.setInt(1, id);
            insert.setString(2, "it's");
            insert.setBigDecimal(3, new BigDecimal("-0.5"));
            insert.setTimestamp(4, sold);
            insert.setArray(5, c.createArrayOf("text", new String[] {"a,b"}));
            insert.addBatch();
        }
        expect(Arrays.stream(insert.executeBatch()).sum(), 8);

        PreparedStatement select = c.prepareStatement("SELECT * FROM sales WHERE id = ?");
        expect(select.getParameterMetaData().getParameterType(1), Types.INTEGER);
        expect(select.getMetaData().getColumnName(3), "PRICE");
        // From its fifth run on, the driver names the statement and asks for binary values.
        for (int id = 100; id < 108; id++) {
            select.setLong(1, id);
            ResultSet r = select.executeQuery();
            expect(r.next(), true);
            expect(List.of(r.getInt("id"), r.getString(2), r.getBigDecimal(3), r.getTimestamp(4), r.getString(5)),
                List.of(id, "it's", new BigDecimal("-0.50"), sold, "[\"a,b\"]"));
        }

        PreparedStatement times = c.prepareStatement("SELECT CAST(CAST(? AS DATE) AS STRING), CAST(? AS TIME)");
        times.setDate(1, java.sql.Date.valueOf("2031-04-05"));
        times.setTime(2, Time.valueOf("06:07:08"));
        ResultSet r = times.executeQuery();
        expect(r.next(), true);
        expect(r.getString(1) + " " + r.getString(2), "2031-04-05 06:07:08");
        expect(rows(c.createStatement().executeQuery("SHOW TABLES"), "Name"), List.of("DELIVERIES", "STOCK"));
    }

    static void push(Connection c, Connection other) throws SQLException {
        c.setAutoCommit(false);
        Statement s = c.createStatement();
        s.setFetchSize(1);
        ResultSet changes = s.executeQuery("SELECT * FROM deliveries EMIT CHANGES");
        expect(changes.next(), true);
        other.createStatement().execute("INSERT INTO deliveries VALUES ('pot', 9)");
        expect(changes.next(), true);
        expect(changes.getLong("qty"), 9L);
        changes.close();

        s.setQueryTimeout(1);
        expect(stateOf(() -> s.executeQuery("SELECT * FROM sales EMIT CHANGES")), "57014");
        c.rollback();
        c.createStatement().execute("DELETE FROM deliveries WHERE sku = 'pot'");
        expect(stateOf(c::rollback), "0A000");
    }

    interface Call {
        void run() throws SQLException;
    }

    static String stateOf(Call call) {
        try {
            call.run();
            return "no error";
        } catch (SQLException e) {
            return e.getSQLState();
        }
    }
}
