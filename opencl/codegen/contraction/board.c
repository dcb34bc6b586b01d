// A word is posted with its highest bit flipped. So the one value that cannot be is a float's -0,
// which becomes 0, or an int's lowest, which a sum reaches only as it overflows.
#include "opencl/codegen/contraction/board.h"

#include "base/numbers.h"

enum { PIECE_WORDS = 4, NEIGHBOURS = COUNTER_ALIGNMENT / MAX_LANES };

static const char *words_type(Writer *writer, int width)
{
    return writer_format(writer, "u%s", type_name(writer, TYPE_INT, width));
}

static int piece_width(Expr lane) { return (int)min_of(lane_width(lane), PIECE_WORDS); }
static int piece_count(Expr lane) { return lane_width(lane) / piece_width(lane); }

// A wide vector moves in pieces. Those of neighbouring vectors lie together, so that a warp's
// instruction moves whole lines of the cache.
static const char *piece_at(Writer *writer, Expr place, Expr lane, int piece)
{
    ExprPool *pool = writer->pool;
    int64_t block = (int64_t)NEIGHBOURS * lane_width(lane);
    if (piece_count(lane) > 1) {
        Expr within = index_divide(pool, index_remainder(pool, place, block), piece_count(lane));
        place = index_join(pool, index_divide(pool, place, block), block,
                           index_offset(pool, within, (int64_t)piece * NEIGHBOURS * PIECE_WORDS));
    }
    return emit_pointer(writer, &(WriterBuffer){.name = "counters"}, place, lane);
}

Expr board_declare(Writer *writer, Expr words)
{
    writer->code->libraries |= LIBRARY_BOARD;
    return writer_counters(writer, words);
}

// `words` is a vector of the lane's width, or NULL for zeros.
static void store_words(Writer *writer, Expr place, const char *words, Expr lane)
{
    for (int i = 0; i < piece_count(lane); i++) {
        const char *piece = words ? words : "0";
        if (words && piece_count(lane) > 1)
            piece = writer_format(writer, "%s.s%.4s", words,
                                  &"0123456789abcdef"[(ptrdiff_t)i * PIECE_WORDS]);
        write_line(writer, "post_%s(%s, %s);", words_type(writer, piece_width(lane)),
                   piece_at(writer, place, lane, i), piece);
    }
}

void board_post(Writer *writer, Expr place, Expr value, Expr lane)
{
    const char *type = words_type(writer, lane_width(lane));
    const char *words =
        writer_format(writer, "max(as_%s(%s%s) ^ 1u << 31, 1u)", type,
                      emit_vector(writer, value, lane), value->type == TYPE_FLOAT ? " + 0.0f" : "");
    store_words(writer, place, write_declaration(writer, type, "words", words), lane);
}

void board_clear(Writer *writer, Expr place, Expr lane) { store_words(writer, place, NULL, lane); }

void board_open_look(Writer *writer, Expr lane)
{
    write_open(writer, "for (%s least = 0; %s;)", words_type(writer, piece_width(lane)),
               lane_width(lane) > 1 ? "any(least == 0)" : "least == 0");
    write_line(writer, "least = 1;");
}

Expr board_read(Writer *writer, Expr place, ExprType type, Expr lane)
{
    const char *piece_type = words_type(writer, piece_width(lane)), *pieces = NULL;
    for (int i = 0; i < piece_count(lane); i++) {
        const char *load =
            writer_format(writer, "posted_%s(%s)", piece_type, piece_at(writer, place, lane, i));
        const char *piece = write_declaration(writer, piece_type, "words", load);
        write_line(writer, "least = min(least, %s);", piece);
        pieces = pieces ? writer_format(writer, "%s, %s", pieces, piece) : piece;
    }
    const char *name = type_name(writer, type, lane_width(lane));
    const char *values = writer_format(writer, "as_%s((%s)(%s) ^ 1u << 31)", name,
                                       words_type(writer, lane_width(lane)), pieces);
    return expr_register(writer->pool, type, write_declaration(writer, name, "posted", values),
                         lane_width(lane) > 1 ? lane : NULL);
}
