package bench;

import java.io.IOException;
import java.util.Arrays;
import java.util.Set;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.avro.AvroFormatFactory;
import org.apache.flink.formats.protobuf.PbFormatFactory;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.factories.SerializationFormatFactory;
import org.apache.flink.table.types.DataType;

/** One of Flink's own formats inside the registry's framing, which is skipped and written with no look-up. */
public abstract class FramedFormat<F extends DeserializationFormatFactory & SerializationFormatFactory>
    implements DeserializationFormatFactory, SerializationFormatFactory {

  public static final class Avro extends FramedFormat<AvroFormatFactory> {
    public Avro() { super(new AvroFormatFactory(), new byte[] {0, 0, 0, 0, 1}); }
  }

  public static final class Protobuf extends FramedFormat<PbFormatFactory> {
    public Protobuf() { super(new PbFormatFactory(), new byte[] {0, 0, 0, 0, 1, 0}); }
  }

  private final F inner;
  private final byte[] frame;

  FramedFormat(F inner, byte[] frame) {
    this.inner = inner;
    this.frame = frame;
  }

  @Override public String factoryIdentifier() { return "framed-" + inner.factoryIdentifier(); }
  @Override public Set<ConfigOption<?>> requiredOptions() { return inner.requiredOptions(); }
  @Override public Set<ConfigOption<?>> optionalOptions() { return inner.optionalOptions(); }

  @Override
  public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(
      DynamicTableFactory.Context table, ReadableConfig options) {
    var format = inner.createDecodingFormat(table, options);
    return new DecodingFormat<>() {
      @Override public ChangelogMode getChangelogMode() { return format.getChangelogMode(); }

      @Override
      public DeserializationSchema<RowData> createRuntimeDecoder(DynamicTableSource.Context context, DataType type) {
        return new Decoder(format.createRuntimeDecoder(context, type), frame.length);
      }
    };
  }

  @Override
  public EncodingFormat<SerializationSchema<RowData>> createEncodingFormat(
      DynamicTableFactory.Context table, ReadableConfig options) {
    var format = inner.createEncodingFormat(table, options);
    return new EncodingFormat<>() {
      @Override public ChangelogMode getChangelogMode() { return format.getChangelogMode(); }

      @Override
      public SerializationSchema<RowData> createRuntimeEncoder(DynamicTableSink.Context context, DataType type) {
        return new Encoder(format.createRuntimeEncoder(context, type), frame);
      }
    };
  }

  private record Decoder(DeserializationSchema<RowData> inner, int frame) implements DeserializationSchema<RowData> {
    @Override public void open(InitializationContext context) throws Exception { inner.open(context); }
    @Override public boolean isEndOfStream(RowData row) { return false; }
    @Override public TypeInformation<RowData> getProducedType() { return inner.getProducedType(); }

    @Override
    public RowData deserialize(byte[] bytes) throws IOException {
      return inner.deserialize(Arrays.copyOfRange(bytes, frame, bytes.length));
    }
  }

  private record Encoder(SerializationSchema<RowData> inner, byte[] frame) implements SerializationSchema<RowData> {
    @Override public void open(InitializationContext context) throws Exception { inner.open(context); }

    @Override
    public byte[] serialize(RowData row) {
      byte[] payload = inner.serialize(row);
      byte[] bytes = Arrays.copyOf(frame, frame.length + payload.length);
      System.arraycopy(payload, 0, bytes, frame.length, payload.length);
      return bytes;
    }
  }
}
