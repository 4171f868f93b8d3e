import django.db.models.deletion
import django.db.models.functions.comparison
import time
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('studies', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Connection',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.SlugField(max_length=80, unique=True)),
                ('protocol', models.CharField(max_length=20)),
                ('url', models.CharField(max_length=2000)),
                ('api_version', models.CharField(blank=True, max_length=20)),
                ('key_env', models.CharField(blank=True, max_length=200)),
                ('encrypted_key', models.TextField(blank=True)),
                ('served', models.JSONField(default=list)),
                ('at_once', models.PositiveIntegerField(null=True)),
                ('per_minute', models.PositiveIntegerField(null=True)),
                ('cap', models.FloatField(null=True)),
                ('committed', models.FloatField(default=0)),
                ('resting_until', models.FloatField(default=0)),
                ('paced_until', models.FloatField(default=0)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Budget',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('limit', models.FloatField()),
                ('committed', models.FloatField(default=0)),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.study')),
            ],
        ),
        migrations.CreateModel(
            name='Judge',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=150)),
                ('version', models.PositiveIntegerField()),
                ('mode', models.CharField(choices=[('pairwise', 'Compare each pair, in both orders'), ('score', 'Score each response of a pair alone'), ('grade', 'Grade single responses'), ('generate', 'Write responses'), ('rule', 'A rule that needs no model'), ('panel', 'A panel of other judges')], max_length=10)),
                ('rule', models.CharField(blank=True, max_length=20)),
                ('members', models.JSONField(default=list)),
                ('model', models.CharField(blank=True, max_length=200)),
                ('template', models.TextField(blank=True)),
                ('instructions', models.TextField(blank=True)),
                ('fixed_instructions', models.TextField(null=True)),
                ('advice', models.JSONField(default=dict)),
                ('tuned_on', models.JSONField(default=list)),
                ('candidate', models.BooleanField(default=False)),
                ('reply_format', models.CharField(blank=True, max_length=20)),
                ('read_as', models.CharField(blank=True, max_length=20)),
                ('reasons', models.BooleanField(default=True)),
                ('together', models.BooleanField(default=False)),
                ('references', models.BooleanField(default=True)),
                ('ask_again', models.BooleanField(default=False)),
                ('top_score', models.PositiveSmallIntegerField(default=10)),
                ('max_tokens', models.PositiveIntegerField(null=True)),
                ('temperature', models.FloatField(null=True)),
                ('parameters', models.JSONField(default=dict)),
                ('price_in', models.FloatField(null=True)),
                ('price_out', models.FloatField(null=True)),
                ('connection', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='judges', to='judging.connection')),
                ('rater', models.OneToOneField(null=True, on_delete=django.db.models.deletion.RESTRICT, related_name='judge', to='studies.rater')),
                ('study', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='judges', to='studies.study')),
            ],
            options={
                'ordering': ['name', 'version'],
            },
        ),
        migrations.CreateModel(
            name='Run',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('state', models.CharField(choices=[('running', 'Running'), ('paused', 'Paused'), ('done', 'Done'), ('cancelled', 'Cancelled')], default='running', max_length=10)),
                ('message', models.TextField(blank=True)),
                ('scope', models.JSONField(default=dict)),
                ('follows', models.BooleanField(default=False)),
                ('concurrency', models.PositiveIntegerField()),
                ('waived', models.BooleanField(default=False)),
                ('for_tuning', models.BooleanField(default=False)),
                ('started', models.FloatField(default=time.time)),
                ('heartbeat', models.FloatField(default=0)),
                ('settled_at_start', models.IntegerField(default=0)),
                ('budget', models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, related_name='runs', to='judging.budget')),
                ('judge', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='runs', to='judging.judge')),
            ],
            options={
                'ordering': ['-id'],
            },
        ),
        migrations.CreateModel(
            name='Call',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('also', models.JSONField(default=list)),
                ('shown_first', models.SmallIntegerField(choices=[(0, ''), (1, 'a'), (2, 'b')])),
                ('repeat', models.SmallIntegerField(default=0)),
                ('state', models.SmallIntegerField(choices=[(0, 'Pending'), (1, 'Leased'), (2, 'Answered'), (3, 'Failed')], default=0)),
                ('due', models.FloatField(default=0)),
                ('token', models.BigIntegerField(default=0)),
                ('attempts', models.SmallIntegerField(default=0)),
                ('first_reply', models.TextField(blank=True)),
                ('reply', models.TextField(blank=True)),
                ('invalid', models.BooleanField(default=False)),
                ('error', models.TextField(blank=True)),
                ('tokens_in', models.IntegerField(null=True)),
                ('tokens_out', models.IntegerField(null=True)),
                ('cost', models.FloatField(default=0)),
                ('criterion', models.ForeignKey(db_index=False, null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.criterion')),
                ('item', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='calls', to='studies.item')),
                ('prompt', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.prompt')),
                ('response', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.response')),
                ('judge', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='calls', to='judging.judge')),
                ('run', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='calls', to='judging.run')),
            ],
        ),
        migrations.CreateModel(
            name='Score',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('repeat', models.SmallIntegerField()),
                ('value', models.FloatField(null=True)),
                ('reasoning', models.TextField(blank=True)),
                ('criterion', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.RESTRICT, related_name='scores', to='studies.criterion')),
                ('judge', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='scores', to='judging.judge')),
                ('response', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name='+', to='studies.response')),
            ],
        ),
        migrations.AddConstraint(
            model_name='judge',
            constraint=models.UniqueConstraint(fields=('study', 'name', 'version'), name='judge_version'),
        ),
        migrations.AddConstraint(
            model_name='run',
            constraint=models.UniqueConstraint(condition=models.Q(('state__in', ['running', 'paused'])), fields=('judge',), name='one_run'),
        ),
        migrations.AddIndex(
            model_name='call',
            index=models.Index(fields=['run', 'state', 'id'], name='call_queue'),
        ),
        migrations.AddConstraint(
            model_name='call',
            constraint=models.UniqueConstraint(models.F('judge'), django.db.models.functions.comparison.Coalesce('item', 'response', 'prompt', output_field=models.BigIntegerField()), django.db.models.functions.comparison.Coalesce('criterion', 0, output_field=models.BigIntegerField()), models.F('shown_first'), models.F('repeat'), name='call_once'),
        ),
        migrations.AddConstraint(
            model_name='score',
            constraint=models.UniqueConstraint(fields=('response', 'judge', 'criterion', 'repeat'), name='score_once'),
        ),
    ]
