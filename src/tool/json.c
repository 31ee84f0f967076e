#include "tool/json.h"

#include "tool/escape.h"

static void begin_item(struct mw_json *json, const char *key)
{
    if (json->has_item)
        fputc(',', json->out);
    if (json->depth && json->depth <= json->lined_depth)
        fprintf(json->out, "\n%*s", (int)json->depth * 2, "");
    if (key)
        fprintf(json->out, json->depth <= json->lined_depth ? "\"%s\": " : "\"%s\":", key);
    json->has_item = true;
}

void mw_json_open(struct mw_json *json, const char *key, char bracket)
{
    begin_item(json, key);
    fputc(bracket, json->out);
    json->depth++;
    json->has_item = false;
}

void mw_json_close(struct mw_json *json, char bracket)
{
    if (json->depth-- <= json->lined_depth && json->has_item)
        fprintf(json->out, "\n%*s", (int)json->depth * 2, "");
    fputc(bracket, json->out);
    json->has_item = true;
    if (!json->depth)
        fputc('\n', json->out);
}

void mw_json_number(struct mw_json *json, const char *key, uint64_t number)
{
    begin_item(json, key);
    fprintf(json->out, "%lu", number);
}

void mw_json_number_if(struct mw_json *json, const char *key, bool is_known, uint64_t number)
{
    if (is_known)
        mw_json_number(json, key, number);
    else
        mw_json_string(json, key, NULL);
}

void mw_json_bool(struct mw_json *json, const char *key, bool value)
{
    begin_item(json, key);
    fputs(value ? "true" : "false", json->out);
}

void mw_json_string(struct mw_json *json, const char *key, const char *string)
{
    begin_item(json, key);
    if (!string) {
        fputs("null", json->out);
        return;
    }
    fputc('"', json->out);
    mw_put(json->out, MW_AS_JSON, string);
    fputc('"', json->out);
}
