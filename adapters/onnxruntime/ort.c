#include "adapters/onnxruntime/ort.h"

#include <stdarg.h>
#include <stdio.h>

clf_status from_ort(const Ort *ort, OrtStatus *status, clf_error *error)
{
    if (!status) return CLF_OK;
    error_write(error, "%s", ort->api->GetErrorMessage(status));
    ort->api->ReleaseStatus(status);
    return CLF_INVALID_ARGUMENT;
}

OrtStatus *to_ort(const Ort *ort, clf_status status, const clf_error *error)
{
    if (status == CLF_OK) return NULL;
    // After ORT_EP_FAIL, Python tries again on the CPU, which cannot mend a caller's mistake.
    bool mistake = status == CLF_INVALID_ARGUMENT || status == CLF_OUT_OF_RANGE;
    clf_error named = *error;
    error_prefix(&named, "clfuse");
    return ort->api->CreateStatus(mistake ? ORT_INVALID_ARGUMENT : ORT_EP_FAIL, named.message);
}

clf_status ort_read_switch(const Ort *ort, const char *key, bool *out_on, clf_error *error)
{
    OrtKeyValuePairs *entries;
    TRY_ORT(ort, error, GetSessionOptionsConfigEntries(ort->options, &entries));
    const char *value = ort->api->GetKeyValue(entries, key);
    *out_on = value && !strcmp(value, "1");
    ort->api->ReleaseKeyValuePairs(entries);
    return CLF_OK;
}

void ort_log(const Ort *ort, OrtLoggingLevel level, const char *format, ...)
{
    char *message;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0) return;
    from_ort(ort, ort->api->Logger_LogMessage(ort->logger, level, message, "clfuse", 0, ""), NULL);
    free(message);
}
