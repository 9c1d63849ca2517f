/* Tests base/redact.h with secrets in every form and context. They are generated from a seed, so no file holds one. */
#include <stdlib.h>
#include <string.h>

#include "base/redact.h"
#include "unit.h"

enum { TRIALS = 40000, TELLING_PIECE = 8 };

static unsigned short seed[3];

#define PICK(items) (items)[draw(COUNT_OF(items))]
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS CAPITALS "abcdefghijklmnopqrstuvwxyz"
#define BASE62 LETTERS "0123456789"
#define HEX "0123456789abcdef"

static size_t draw(size_t below)
{
    return (size_t)nrand48(seed) % below;
}

static int start_over(void **state)
{
    const char *given = getenv("TEST_SEED");
    memcpy(seed, (unsigned short[]){(unsigned short)(given ? strtoul(given, NULL, 10) : 13), 7, 1}, sizeof seed);
    return 0;
}

static char *made_of(const char *alphabet, size_t length)
{
    char *text = xcalloc(1, length + 1);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[draw(strlen(alphabet))];
    return text;
}

/* With {n} for the name and {v} for the value. */
static char *fill(const char *form, const char *name, const char *value)
{
    struct text text = {0};
    for (const char *c = form; *c; c++) {
        bool is_slot = starts_with(c, "{n}") || starts_with(c, "{v}");
        text_add(&text, "%.*s", is_slot ? INT32_MAX : 1, !is_slot ? c : c[1] == 'n' ? name : value);
        c += is_slot ? 2 : 0;
    }
    return text_take(&text);
}

/* snake_case, CAPITALS, kebab-case, Header-Case, camelCase or dotted. */
static char *spell(const char *words)
{
    size_t style = draw(6);
    struct text name = {0};
    for (const char *c = words; *c; c++) {
        bool follows_space = c > words && c[-1] == ' ';
        bool capital = style == 1 || (style == 3 && c == words) || ((style == 3 || style == 4) && follows_space);
        if (*c != ' ')
            text_add(&name, "%c", capital ? *c - 'a' + 'A' : *c);
        else if (style != 4)
            text_add(&name, "%c", "__-- ."[style]);
    }
    return text_take(&name);
}

struct sample {
    char *text, *secret;
};

static struct sample named_value(void)
{
    static const char *const names[] = {"hf token",
                                        "token",
                                        "api key",
                                        "wandb api key",
                                        "aws secret access key",
                                        "aws session token",
                                        "client secret",
                                        "secret",
                                        "password",
                                        "db passwd",
                                        "passphrase",
                                        "x auth token",
                                        "private key",
                                        "account key",
                                        "apikey",
                                        "credentials",
                                        "authorization",
                                        "refresh token",
                                        "secret key",
                                        "use auth token",
                                        "access key id",
                                        "mysql pwd",
                                        "hugging face hub token",
                                        "wandb key"};
    static const char *const forms[] = {"{n}={v}",
                                        "export {n}=\"{v}\"",
                                        "{n} = '{v}'",
                                        "{n}: {v}",
                                        "{n}:{v}",
                                        "--{n}={v}",
                                        "--{n} {v}",
                                        "-{n} '{v}'",
                                        "['train.py', '--{n}', '{v}', '--steps', '3']",
                                        "[\"--{n}\",\"{v}\"]",
                                        "{'{n}': '{v}', 'rank': 3}",
                                        "{b'{n}': b'{v}'}",
                                        "{\"{n}\":\"{v}\"}",
                                        "{\\\"{n}\\\": \\\"{v}\\\"}",
                                        "Namespace(lr=0.1, {n}='{v}')",
                                        "os.environ['{n}'] = '{v}'",
                                        "'{n}' => '{v}'",
                                        "{\"name\":\"{n}\",\"value\":\"{v}\"}",
                                        "<{n}>{v}</{n}>",
                                        "--export=ALL,{n}={v},B=2",
                                        "Server=db;{n}={v};Port=1",
                                        "https://host/x?a=1&{n}={v}&b=2",
                                        "next=https%3A%2F%2Fhost%3F{n}%3D{v}",
                                        "\x1b[1m{n}\x1b[0m=\x1b[32m{v}\x1b[0m",
                                        "  {n} ........ {v}",
                                        "-H '{n}: Bearer {v}'"};
    static const char *const alphabets[] = {BASE62, HEX, LETTERS, BASE62 "-_", BASE62 "+/"};
    AUTO_FREE char *name = spell(PICK(names)), *rest = made_of(PICK(alphabets), 16 + draw(48));
    char *secret = xformat("%c%s", LETTERS[draw(52)], rest);
    return (struct sample){fill(PICK(forms), name, secret), secret};
}

static struct sample placed_value(void)
{
    static const char *const forms[] = {"Authorization: Bearer {v}",
                                        "authorization: basic {v}==",
                                        "Proxy-Authorization: Token {v}",
                                        "[('Authorization', 'Bearer {v}')]",
                                        "sent Bearer {v}",
                                        "Cookie: theme=dark; sid={v}",
                                        "https://{v}@github.com/a/b.git",
                                        "git+https://oauth2:{v}@host/a.git",
                                        "https://{v}:x-oauth-basic@host",
                                        "redis://:{v}@host:6379/0",
                                        "postgres://me:p@ss{v}@db/x",
                                        "s3://id:ab/{v}@bucket",
                                        "https:\\/\\/me:{v}@host",
                                        "docker://$oauthtoken:{v}@nvcr.io#nvidia/pytorch",
                                        "https://b.s3.amazonaws.com/k?X-Amz-Expires=60&X-Amz-Signature={v}",
                                        "https://b/k?X-Amz-Credential={v}%2F20260101%2Fs3&X-Amz-Date=1",
                                        "https://storage/k?x-goog-signature={v}",
                                        "https://a.blob.core.windows.net/c?sv=2024-01-01&sig={v}%3D",
                                        "https://cdn/k?Expires=1&amp;Signature={v}&amp;Key-Pair-Id=K",
                                        "https://maps/api?key={v}",
                                        "https://hooks.slack.com/services/T0/B0/{v}",
                                        "curl -sS -u me:{v} https://host",
                                        "['curl', '--user', 'me:{v}']",
                                        "sshpass -p {v} ssh node01",
                                        "['docker', 'login', '-u', 'me', '-p', '{v}', 'nvcr.io']",
                                        "mysql -u me -p{v}",
                                        "wandb login --relogin {v}",
                                        "machine host login me password {v}",
                                        "the API key is {v}",
                                        "{\"auths\":{\"nvcr.io\":{\"auth\":\"{v}\"}}}",
                                        "password: 'two words {v}'",
                                        "['PASSWORD=two words {v}']",
                                        "password=a,b;c&{v}",
                                        "auth=('me', '{v}')"};
    AUTO_FREE char *rest = made_of(draw(2) ? BASE62 : HEX, 24 + draw(30));
    char *secret = xformat("a1b2%s", rest);
    return (struct sample){fill(PICK(forms), "", secret), secret};
}

static struct sample bare_token(void)
{
    static const struct {
        const char *prefix, *alphabet;
        size_t length;
    } kinds[] = {{"hf_", LETTERS, 34},
                 {"ghp_", BASE62, 36},
                 {"github_pat_", BASE62 "_", 82},
                 {"glpat-", BASE62 "-_", 20},
                 {"nvapi-", BASE62 "-_", 64},
                 {"sk-proj-", BASE62 "-_", 120},
                 {"sk-ant-api03-", BASE62, 95},
                 {"xoxb-1234567890-", BASE62, 24},
                 {"AKIA", CAPITALS "234567", 16},
                 {"AIza", BASE62 "-_", 35},
                 {"ya29.", BASE62 "-_", 90},
                 {"dckr_pat_", BASE62, 27},
                 {"sha256~", BASE62 "-_", 43},
                 {"hvs.", BASE62, 95},
                 {"dapi", HEX, 32},
                 {"npm_", BASE62, 36},
                 {"eyJhbGciOiJI.eyJ", BASE62, 60},
                 {"", BASE62, 84}};
    static const char *const forms[] = {"{v}", "refused {v}.", "'{v}'", "(user={v})", "first\\n{v}", "/v1/{v}:get"};
    size_t kind = draw(COUNT_OF(kinds));
    char *secret = made_of(kinds[kind].alphabet, kinds[kind].length);
    AUTO_FREE char *token = xformat("%s%s", kinds[kind].prefix, secret);
    return (struct sample){fill(PICK(forms), "", token), secret};
}

static const char *const contexts[] = {"{v}", "[rank3]: RuntimeError: failed with {v} on node02",
                                       "node02:41:57 [0] NCCL WARN {v}", "12: 2026-01-05T10:21:07Z error ({v})",
                                       "max_tokens=512 {v} tokenizer=llama"};

static void assert_gone(const char *secret, const char *text, const char *clean)
{
    for (size_t i = 0; i + TELLING_PIECE <= strlen(secret); i++)
        if (memmem(clean, strlen(clean), secret + i, TELLING_PIECE))
            fail_msg("%s\nbecame %s", text, clean);
}

static void every_form_of_secret_is_removed_and_its_context_is_kept(void **state)
{
    static struct sample (*const makers[])(void) = {named_value, named_value, placed_value, bare_token};
    AUTO_REDACTOR redactor = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        struct sample sample = PICK(makers)();
        AUTO_FREE char *form = sample.text, *secret = sample.secret;
        const char *context = PICK(contexts);
        AUTO_FREE char *text = fill(context, "", form), *clean = redact(&redactor, text),
                       *again = redact(&redactor, clean);
        assert_gone(secret, text, clean);
        assert_string_equal(clean, again);
        assert_memory_equal(clean, context, (size_t)(strstr(context, "{v}") - context));
        const char *after = strrchr(context, ' ');
        if (after && !strchr(after, '{') && !strstr(form, "Cookie") && !strstr(clean, after))
            fail_msg("%s\nlost its end: %s", text, clean);
    }
}

static void a_named_secret_is_found_in_a_line_that_was_cut_short(void **state)
{
    AUTO_REDACTOR redactor = {0};
    for (int trial = 0; trial < TRIALS / 4; trial++) {
        struct sample sample = named_value();
        AUTO_FREE char *text = sample.text, *secret = sample.secret;
        /* An element is known by its closing tag, and a few letters after a row of dots may be a word. */
        if (*text == '<' || *text == ' ')
            continue;
        strstr(text, secret)[12 + draw(strlen(secret) - 12)] = '\0';
        AUTO_FREE char *clean = redact(&redactor, text);
        assert_gone(secret, text, clean);
    }
}

static void a_password_that_a_person_chose_is_removed(void **state)
{
    static const char *const forms[] = {"hf_token={v}",
                                        "wandb_key={v}",
                                        "['--wandb-key', '{v}']",
                                        "GITHUB_TOKEN_RO={v}",
                                        "KEY={v}",
                                        "-H \"x-api-key: {v}\" -v",
                                        "Authorization: Bearer {v} was refused",
                                        "https://{v}@host",
                                        "https://host/?sig={v}",
                                        "{'passwd': '{v}'}"};
    static const char *const values[] = {"swordfish", "open-sesame", "hunter2hunter2"};
    for (size_t i = 0; i < COUNT_OF(forms) * COUNT_OF(values); i++) {
        const char *secret = values[i % COUNT_OF(values)];
        AUTO_FREE char *text = fill(forms[i / COUNT_OF(values)], "", secret), *clean = redact_once(text);
        assert_gone(secret, text, clean);
    }
}

static void a_known_value_is_found_whole_or_cut_at_either_end(void **state)
{
    AUTO_REDACTOR redactor = {0};
    for (int trial = 0; trial < 200; trial++) {
        AUTO_FREE char *secret = made_of(LETTERS, 24);
        redactor_add_value(&redactor, secret);
        size_t cut = draw(14);
        AUTO_FREE char *text = xformat("%s and %.*s", secret + cut, (int)(24 - cut), secret),
                       *clean = redact(&redactor, text);
        assert_string_equal(clean, NOT_RECORDED " and " NOT_RECORDED);
    }
}

static void a_private_key_is_removed_from_one_text_or_line_by_line(void **state)
{
    static const char *const kinds[] = {"", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "};
    static const char *const breaks[] = {"\n", "\\n", " "};
    for (int trial = 0; trial < 300; trial++) {
        AUTO_REDACTOR redactor = {0};
        AUTO_FREE char *body = made_of(BASE62 "+/", 64), *last = made_of(BASE62, 20 + 4 * draw(10));
        const char *kind = PICK(kinds), *gap = PICK(breaks);
        AUTO_FREE char *key = xformat("-----%s %sPRIVATE KEY-----%s%s%s%s==%s-----END %sPRIVATE KEY----- is wrong",
                                      "BEGIN", kind, gap, body, gap, last, gap, kind);
        AUTO(strings_free) string_list lines = {0};
        AUTO_TEXT clean = {0};
        split(key, draw(2) ? "\n" : "", &lines);
        EACH (line, &lines) {
            AUTO_FREE char *text = xformat("[rank0]: %s", *line), *part = redact(&redactor, text);
            text_add(&clean, "%s\n", part);
        }
        assert_gone(body, key, text_string(&clean));
        assert_gone(last, key, text_string(&clean));
        assert_non_null(strstr(text_string(&clean), "is wrong"));
    }
}

static void text_that_is_not_a_secret_is_kept(void **state)
{
    static const char *const lines[] = {
        "max_tokens=512 --max-new-tokens 64 tokens_per_second: 41234.5 time_per_token=0.031 num_tokens=8796093022208",
        "tokenizer=meta-llama/Llama-3.1-8B --tokenizer-type HuggingFaceTokenizer pad_token_id=128004",
        "eos_token='<|endoftext|>', pad_token='[PAD]', token=None, use_auth_token=True",
        "pkey 0x8001 NCCL_IB_PKEY=0x8001 pkey=65535 qkey=0x11111111 lkey=0x{v} rkey: 1835263",
        "node_guid 0c42:a103:0017:9d5e key=GPU-8f6c1a2e-3b4d-4c5e-9f70-1a2b3c4d5e6f commId 0x{v}",
        "docker://nvcr.io/nvidia/pytorch:25.06@sha256:{v}{v}{v}{v} docker://ubuntu@sha256:{v}{v}{v}{v}",
        "commit {v}{v}01234567 of ssh://git@github.com/NVIDIA/nccl at https://host:8443/a@b",
        "KeyError: 'model.layers.0.self_attn.q_proj.weight', key=model.layers.31.mlp, Missing key(s): 4",
        "wait timeout after 600000ms, keys: /default_pg/0//cuda//0, key: store_based_barrier_key:1",
        "Invalid token: expected a string. Permission denied (publickey,password). Host key verification failed.",
        "secret \"regcred\" not found; --pull-secrets regcred; secretName: tls; --token-file /run/token",
        "HF_TOKEN_PATH=/lustre/me/token PWD=/fs1/run SSH_AUTH_SOCK=/tmp/ssh/agent.1",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/k",
        "login(token=token, password=self.password, api_key=os.environ[\"KEY\"]) HF_TOKEN=$HF_TOKEN",
        "hf_hub_download hf_transfer sk-learn task-0123456789abcdef npm_config_cache ops_per_second",
        "_ZN4c10d16ProcessGroupNCCL8WorkNCCL12checkTimeoutESt8optionalINSt6chrono8durationIlSt5ratioILl1ELl1000EEEEE",
        "/opt/conda/envs/Train/lib/Python3/SitePackages/Torch/Distributed/Elastic/Multiprocessing/Errors",
        "{\"key\": \"accuracy\"} hf_Llama-3-8B-Instruct def load(token: Optional[str]) token = fetch_token(name)",
        "Signal 11 (SIGSEGV), signature=forward(x), pass: 3, passed=8, author: someone, compat=12.4, bypass=1",
    };
    AUTO_REDACTOR redactor = {0};
    for (int trial = 0; trial < 2000; trial++) {
        AUTO_FREE char *digits = made_of(HEX, 16), *line = fill(PICK(lines), "", digits),
                       *text = fill(PICK(contexts), "", line), *clean = redact(&redactor, text);
        assert_string_equal(clean, text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(every_form_of_secret_is_removed_and_its_context_is_kept, start_over),
        cmocka_unit_test_setup(a_named_secret_is_found_in_a_line_that_was_cut_short, start_over),
        cmocka_unit_test(a_password_that_a_person_chose_is_removed),
        cmocka_unit_test_setup(a_known_value_is_found_whole_or_cut_at_either_end, start_over),
        cmocka_unit_test_setup(a_private_key_is_removed_from_one_text_or_line_by_line, start_over),
        cmocka_unit_test_setup(text_that_is_not_a_secret_is_kept, start_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
